// The EMAD probe. The wheel's encoder is on D2 (A) and D3 (B), and the button closes D4 to ground.
#include <avr/interrupt.h>
#include <util/atomic.h>

#include "sensors.h"

#define WHEEL_PINS (_BV(PD2) | _BV(PD3))
#define BUTTON_PIN _BV(PD4)
#define BOUNCE_TICKS (20 * TICKS_PER_MS)
#define IDLE_TICKS (250 * TICKS_PER_MS)

enum { BY_WHEEL = 0x01, BACKWARD = 0x02, BUTTON = 0x04, MISSED = 0x08 };

static volatile int32_t count;
static volatile int16_t past_mark;
static volatile uint8_t flags, pitch;
static uint8_t phase;

// 0 to 3 as the wheel goes forward, with A leading B.
static uint8_t phase_now(void) {
    static const uint8_t from_gray_code[] = {0, 1, 3, 2};
    return from_gray_code[(PIND & WHEEL_PINS) >> PD2];
}

// A sample is due a whole pitch from the last, so a wheel that trembles on a mark gives only one.
ISR(INT0_vect) {
    uint8_t now = phase_now(), turn = (now - phase) & 3;
    phase = now;
    if (turn == 2) flags |= MISSED;  // both lines changed at once: too fast to tell which way
    if (turn != 1 && turn != 3) return;
    int8_t counts = turn == 1 ? 1 : -1;
    flags = counts < 0 ? flags | BACKWARD : flags & ~BACKWARD;
    count += counts;
    past_mark += counts;
    if (past_mark == pitch || past_mark == -pitch) {
        past_mark = 0;
        flags |= flags & BY_WHEEL ? MISSED : BY_WHEEL;
    }
}

ISR(INT1_vect, ISR_ALIASOF(INT0_vect));

// A press is a closing that follows a quiet spell, which no bounce does.
ISR(PCINT2_vect) {
    static uint32_t changed_at;
    uint32_t now = board_ticks();
    if (!(PIND & BUTTON_PIN) && now - changed_at > BOUNCE_TICKS) flags |= BUTTON;
    changed_at = now;
}

static void track(const request_t *request) {
    struct {
        uint8_t gain_code, pitch;
    } asked;
    struct {
        uint16_t number;
        int32_t count;
        uint8_t flags;
        layer_t layer;
    } sample = {0};
    if (!board_arguments(request, &asked, sizeof asked)) return;
    if (asked.gain_code >= GAIN_CODES || !asked.pitch) return board_refuse(request, BAD_VALUE);
    sensors_set_gain(asked.gain_code);
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
        count = past_mark = flags = 0;
        pitch = asked.pitch;
    }
    board_reply(request, 0, 0);
    for (uint32_t sent_at = board_ticks(); !board_has_request();) {
        if (!(flags & (BY_WHEEL | BUTTON)) && board_ticks() - sent_at < IDLE_TICKS) {
            board_idle();
            continue;
        }
        ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
            sample.count = count;
            sample.flags = flags;
            flags &= BACKWARD;
        }
        sensors_sample(&sample.layer);
        board_send(SAMPLE, request->sequence, &sample, sizeof sample);
        sample.number++;
        sent_at = board_ticks();
    }
}

int main(void) {
    PORTD = WHEEL_PINS | BUTTON_PIN;
    board_start(BOARD_PROBE, 1);
    sensors_start(1);
    phase = phase_now();
    EICRA = _BV(ISC00) | _BV(ISC10);
    EIMSK = _BV(INT0) | _BV(INT1);
    PCMSK2 = BUTTON_PIN;
    PCICR = _BV(PCIE2);
    for (request_t request;; board_idle()) {
        while (board_take_request(&request)) {
            if (request.type == TRACK)
                track(&request);
            else
                sensors_serve(&request);
        }
    }
}

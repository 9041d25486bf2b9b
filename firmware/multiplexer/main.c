// The EMI multiplexer. Channels 1 to 11 are D2 to D12, and 12 to 16 are A0 to A4; high closes a relay.
// D13 is left out, since the bootloader blinks it. During a reset every pin floats, which opens all.
#include <avr/io.h>

#include "board.h"

#define CHANNELS 16
#define ALL_OPEN 0
#ifndef RELEASE_MS
#define RELEASE_MS 10  // a small relay lets go within 5 ms
#endif

static uint8_t channel;
static uint32_t heard_at, hold_ticks;

static void drive(uint8_t closed) {
    uint16_t bits = closed == ALL_OPEN ? 0 : 1U << (closed - 1);
    PORTD = bits << PD2;
    PORTB = bits >> 6 & 0x1F;
    PORTC = bits >> 11;
    channel = closed;
}

// Break before make: no relay closes until the last one has had time to let go.
static void open_all(void) {
    if (channel == ALL_OPEN) return;
    drive(ALL_OPEN);
    board_pause(RELEASE_MS * TICKS_PER_MS);
}

static void select(const request_t *request) {
    struct {
        uint8_t channel;
        uint16_t settle_ms, hold_s;
    } asked;
    if (!board_arguments(request, &asked, sizeof asked)) return;
    if (asked.channel > CHANNELS || (asked.channel && !asked.hold_s)) return board_refuse(request, BAD_VALUE);
    if (asked.channel != channel) open_all();
    drive(asked.channel);
    hold_ticks = asked.hold_s * 1000UL * TICKS_PER_MS;
    if (board_wait_until(board_ticks() + asked.settle_ms * TICKS_PER_MS + 1)) board_reply(request, &channel, 1);
}

int main(void) {
    DDRD = 0xFC;
    DDRB = DDRC = 0x1F;
    board_start(BOARD_MULTIPLEXER, CHANNELS);
    board_pause(RELEASE_MS * TICKS_PER_MS);
    for (request_t request;; board_idle()) {
        while (board_take_request(&request)) {
            if (request.type == SELECT)
                select(&request);
            else if (request.type == SELECTED)
                board_reply(&request, &channel, 1);
            else
                board_serve(&request);
            heard_at = board_ticks();
        }
        if (board_ticks() - heard_at >= hold_ticks) open_all();
    }
}

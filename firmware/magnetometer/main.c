// The magnetometer board. D2 and D3 listen to the stage controller's X step and direction pins.
#include <avr/interrupt.h>
#include <util/atomic.h>

#include "sensors.h"

#ifndef LAYERS
#define LAYERS 3
#endif
#define STEP_PIN _BV(PD2)
#define DIRECTION_PIN _BV(PD3)
#define PERIOD_TICKS (10 * TICKS_PER_MS)

static volatile int32_t steps;

ISR(INT0_vect) { steps += PIND & DIRECTION_PIN ? 1 : -1; }

static int32_t steps_now(void) {
    int32_t now;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { now = steps; }
    return now;
}

static void stream(const request_t *request) {
    uint8_t gain_code;
    struct {
        uint16_t number;
        int32_t steps;
        layer_t layers[LAYERS];
    } sample = {0};
    if (!board_arguments(request, &gain_code, 1)) return;
    if (gain_code >= GAIN_CODES) return board_refuse(request, BAD_VALUE);
    sensors_set_gain(gain_code);
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { steps = 0; }
    board_reply(request, 0, 0);
    for (uint32_t due = board_ticks() + 1; board_wait_until(due);) {
        sample.steps = steps_now();
        sensors_sample(sample.layers);
        board_send(SAMPLE, request->sequence, &sample, sizeof sample);
        // The host takes a sample's number for its time, so one that cannot start on time is left out.
        do {
            sample.number++;
            due += PERIOD_TICKS;
        } while ((int32_t)(board_ticks() - due) > (int32_t)TICKS_PER_MS);
    }
}

int main(void) {
    PORTD = STEP_PIN | DIRECTION_PIN;  // pulled up, so that a loose wire counts nothing
    EICRA = _BV(ISC01) | _BV(ISC00);
    EIMSK = _BV(INT0);
    board_start(BOARD_MAGNETOMETER, LAYERS);
    sensors_start(LAYERS);
    for (request_t request;; board_idle()) {
        while (board_take_request(&request)) {
            int32_t counted = steps_now();
            if (request.type == STREAM)
                stream(&request);
            else if (request.type == STEPS)
                board_reply(&request, &counted, sizeof counted);
            else
                sensors_serve(&request);
        }
    }
}

// HMC5883L magnetometers or their QMC5883L clones: one alone, or several behind a TCA9548A.
#ifndef SENSORS_H
#define SENSORS_H

#include "board.h"

#define MAX_LAYERS 4
#define GAIN_CODES 8

enum { OVERFLOW_X = 0x01, OVERFLOW_ALL = 0x07, SILENT = 0x08, IS_QMC = 0x10 };

// An axis that has overflowed, and every axis of a silent chip, counts 0.
typedef struct {
    uint8_t flags;
    int16_t counts[3];  // X, Y, Z
} layer_t;

// More than one layer means a bus switch, with layer 1 on its channel 0.
void sensors_start(uint8_t layers);

// Also finds chips that were silent. Afterwards, the next sample is at this gain.
void sensors_set_gain(uint8_t code);

// Takes about 8 ms for three layers.
void sensors_sample(layer_t *layers);

// Serves MEASURE and SELF_TEST, and passes any other request to board_serve().
void sensors_serve(const request_t *request);

#endif

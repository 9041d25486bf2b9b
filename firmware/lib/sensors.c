#include "sensors.h"

#include <string.h>

#include "i2c.h"

#ifndef SWITCH_ADDRESS
#define SWITCH_ADDRESS 0x70
#endif

enum { HMC = 0x1E, HMC_CONFIG = 0, HMC_GAIN = 1, HMC_MODE = 2, HMC_STATUS = 9, HMC_ID = 10 };
enum { HMC_NORMAL = 0x10, HMC_POSITIVE_BIAS = 0x11, HMC_SINGLE_SHOT = 1, HMC_READY = 1 };
enum { QMC = 0x0D, QMC_DATA = 0, QMC_CONTROL = 9, QMC_PERIOD = 11, QMC_ID = 13 };
enum { QMC_CONTINUOUS_200_HZ = 0x0D, QMC_8_GAUSS = 0x10, QMC_OVERFLOW = 2 };

#define HMC_OVERFLOW (-4096)
#define QMC_WIDE_FROM_CODE 3
#define SELF_TEST_GAIN_CODE 5
#define NO_GAIN 0xFF
#define CONVERSION_TICKS (13 * TICKS_PER_MS / 2)
#define LATE_READY_POLLS 40
#define MEASURE_PERIOD_TICKS (1000 * TICKS_PER_MS / 15)

static struct {
    uint8_t address;  // 0 while nothing answers
    uint8_t gain_code;
} chips[MAX_LAYERS];
static uint8_t layer_count;

void sensors_start(uint8_t layers) {
    layer_count = layers;
    i2c_start();
}

// Always written afresh: the switch keeps its state when only the Arduino restarts.
static bool choose(uint8_t layer) {
    uint8_t channels = 1 << layer;
    return layer_count == 1 || i2c_write(SWITCH_ADDRESS, &channels, 1);
}

static uint8_t find_chip(void) {
    uint8_t id[3];
    if (i2c_read_registers(HMC, HMC_ID, id, 3) && !memcmp(id, "H43", 3)) return HMC;
    if (i2c_read_registers(QMC, QMC_ID, id, 1) && id[0] == 0xFF) return QMC;
    return 0;
}

static uint8_t qmc_control(uint8_t code) {
    return QMC_CONTINUOUS_200_HZ | (code >= QMC_WIDE_FROM_CODE ? QMC_8_GAUSS : 0);
}

static bool configure(uint8_t address, uint8_t code, uint8_t hmc_config) {
    if (address == QMC)
        return i2c_set_register(QMC, QMC_PERIOD, 1) && i2c_set_register(QMC, QMC_CONTROL, qmc_control(code));
    return address == HMC && i2c_set_register(HMC, HMC_CONFIG, hmc_config) &&
           i2c_set_register(HMC, HMC_GAIN, code << 5);
}

// A chip that has browned out comes back at its default gain, so each reading proves its gain too.
static bool read_hmc(uint8_t code, layer_t *layer) {
    static const uint8_t offsets[] = {2, 6, 4};  // the chip's order is X, Z, Y
    uint8_t bytes[8];
    for (uint8_t polls = 0;; polls++) {
        if (polls == LATE_READY_POLLS || !i2c_read_registers(HMC, HMC_STATUS, bytes, 1)) return false;
        if (bytes[0] & HMC_READY) break;
    }
    if (!i2c_read_registers(HMC, HMC_GAIN, bytes, sizeof bytes) || bytes[0] != code << 5) return false;
    for (uint8_t axis = 0; axis < 3; axis++) {
        int16_t counts = (uint16_t)bytes[offsets[axis]] << 8 | bytes[offsets[axis] + 1];
        if (counts == HMC_OVERFLOW)
            layer->flags |= OVERFLOW_X << axis;
        else
            layer->counts[axis] = counts;
    }
    return true;
}

static bool read_qmc(uint8_t code, layer_t *layer) {
    uint8_t bytes[7], control;
    if (!i2c_read_registers(QMC, QMC_DATA, bytes, sizeof bytes)) return false;
    if (!i2c_read_registers(QMC, QMC_CONTROL, &control, 1) || control != qmc_control(code)) return false;
    if (bytes[6] & QMC_OVERFLOW)
        layer->flags |= OVERFLOW_ALL;  // it does not say which axis
    else
        memcpy(layer->counts, bytes, sizeof layer->counts);
    layer->flags |= IS_QMC;
    return true;
}

// The ready flag may be left over from the last shot, so the conversion's time is waited out as well.
static void sample_after(uint32_t conversion_ticks, layer_t *layers) {
    for (uint8_t i = 0; i < layer_count; i++)
        if (chips[i].address == HMC && !(choose(i) && i2c_set_register(HMC, HMC_MODE, HMC_SINGLE_SHOT)))
            chips[i].address = 0;
    board_pause(conversion_ticks);
    memset(layers, 0, layer_count * sizeof *layers);
    for (uint8_t i = 0; i < layer_count; i++) {
        uint8_t address = chips[i].address;
        if (address && choose(i) && (address == HMC ? read_hmc : read_qmc)(chips[i].gain_code, &layers[i]))
            continue;
        chips[i].address = 0;
        layers[i].flags = SILENT;
    }
}

void sensors_sample(layer_t *layers) { sample_after(CONVERSION_TICKS, layers); }

static void set_up(uint8_t code, uint8_t hmc_config) {
    bool has_changed = false;
    for (uint8_t i = 0; i < layer_count; i++) {
        if (chips[i].address && chips[i].gain_code == code) continue;
        chips[i].address = choose(i) ? find_chip() : 0;
        chips[i].gain_code = code;
        if (!configure(chips[i].address, code, hmc_config)) chips[i].address = 0;
        has_changed |= chips[i].address != 0;
    }
    // The first measurement after a change of gain still uses the old one.
    layer_t stale[MAX_LAYERS];
    if (has_changed) sample_after(2 * CONVERSION_TICKS, stale);
}

void sensors_set_gain(uint8_t code) { set_up(code, HMC_NORMAL); }

static void forget_gains(void) {
    for (uint8_t i = 0; i < layer_count; i++) chips[i].gain_code = NO_GAIN;
}

// With the bias on, a measurement is two conversions, and the ambient field cancels between them.
static void self_test(const request_t *request) {
    layer_t layers[MAX_LAYERS];
    forget_gains();
    set_up(SELF_TEST_GAIN_CODE, HMC_POSITIVE_BIAS);
    sample_after(2 * CONVERSION_TICKS, layers);
    forget_gains();  // so that the next reading takes the bias off
    for (uint8_t i = 0; i < layer_count; i++)
        if (layers[i].flags & IS_QMC) layers[i] = (layer_t){.flags = IS_QMC};
    board_reply(request, layers, layer_count * sizeof *layers);
}

static void measure(const request_t *request) {
    struct {
        uint8_t gain_code, samples;
    } asked;
    struct {
        uint8_t flags, summed;
        int32_t sums[3];
    } totals[MAX_LAYERS] = {{0}};
    layer_t layers[MAX_LAYERS];
    if (!board_arguments(request, &asked, sizeof asked)) return;
    if (asked.gain_code >= GAIN_CODES || !asked.samples) return board_refuse(request, BAD_VALUE);
    sensors_set_gain(asked.gain_code);
    // Each sample ends its period, so the first gives the head time to settle after a move.
    uint32_t due = board_ticks() - CONVERSION_TICKS;
    while (asked.samples--) {
        if (!board_wait_until(due += MEASURE_PERIOD_TICKS)) return;
        sensors_sample(layers);
        for (uint8_t i = 0; i < layer_count; i++) {
            totals[i].flags |= layers[i].flags;
            totals[i].summed += !(layers[i].flags & SILENT);
            for (uint8_t axis = 0; axis < 3; axis++) totals[i].sums[axis] += layers[i].counts[axis];
        }
    }
    board_reply(request, totals, layer_count * sizeof *totals);
}

void sensors_serve(const request_t *request) {
    if (request->type == MEASURE)
        measure(request);
    else if (request->type == SELF_TEST)
        self_test(request);
    else
        board_serve(request);
}

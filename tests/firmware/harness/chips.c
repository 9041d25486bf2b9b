#include "chips.h"

#include <math.h>
#include <string.h>

#include "avr_twi.h"
#include "sim_cycle_timers.h"

#define TWCR 0xBC
#define TWIE 0x01
#define HALF_CONVERSION_US 3000

typedef struct {
    kind_t kind;
    uint8_t registers[16], pointer, gain_in_use;
    int sensed[3];
} chip_t;

double field_ut[LAYERS][3], slope_ut;
long travel;
bool is_bus_stuck;

static avr_t *mcu;
static avr_irq_t *bus;
static chip_t chips[LAYERS], *addressed;
static uint8_t channels, next_channels;
static bool is_switched, is_switch_addressed, is_first_byte;

void chips_power_on(int layer, kind_t kind) {
    chip_t *chip = &chips[layer];
    *chip = (chip_t){.kind = kind, .gain_in_use = 1};
    if (kind == QMC) {
        chip->registers[13] = 0xFF;
    } else {
        memcpy(chip->registers, "\x10\x20\x03", 3);
        memcpy(chip->registers + 10, "H43", 3);
    }
}

static double gauss(chip_t *chip, int axis) {
    return (field_ut[chip - chips][axis] + (axis == 0 ? slope_ut * travel : 0)) / 100;
}

static avr_cycle_count_t hmc_finish(avr_t *avr, avr_cycle_count_t when, void *param) {
    static const int first_register[] = {3, 7, 5};
    chip_t *chip = param;
    for (int axis = 0; axis < 3; axis++) {
        int counts = chip->sensed[axis] < -2048 || chip->sensed[axis] > 2047 ? -4096 : chip->sensed[axis];
        chip->registers[first_register[axis]] = counts >> 8;
        chip->registers[first_register[axis] + 1] = counts;
    }
    chip->gain_in_use = chip->registers[1] >> 5;  // a new gain shows only in the measurement after this one
    chip->registers[2] = 3;
    chip->registers[9] = 1;  // and it stays set, even while the next measurement runs
    return 0;
}

static avr_cycle_count_t hmc_sense(avr_t *avr, avr_cycle_count_t when, void *param) {
    static const int counts_per_gauss[] = {1370, 1090, 820, 660, 440, 390, 330, 230};
    static const double bias_gauss[] = {1.16, 1.16, 1.08};
    chip_t *chip = param;
    bool is_biased = (chip->registers[0] & 3) == 1;
    double scale = counts_per_gauss[chip->gain_in_use] * (chip->kind == WEAK ? 0.5 : 1);
    for (int axis = 0; axis < 3; axis++)
        chip->sensed[axis] = lround(scale * (is_biased ? bias_gauss[axis] : gauss(chip, axis)));
    avr_cycle_timer_register_usec(avr, HALF_CONVERSION_US * (is_biased ? 3 : 1), hmc_finish, chip);
    return 0;
}

static avr_cycle_count_t qmc_measure(avr_t *avr, avr_cycle_count_t when, void *param) {
    chip_t *chip = param;
    if (chip->kind != QMC || (chip->registers[9] & 3) != 1) return 0;
    chip->registers[6] = 1;
    for (int axis = 0; axis < 3; axis++) {
        long counts = lround(gauss(chip, axis) * (chip->registers[9] & 0x10 ? 3000 : 12000));
        if (counts > 32767 || counts < -32767) chip->registers[6] |= 2;
        chip->registers[2 * axis] = counts;
        chip->registers[2 * axis + 1] = counts >> 8;
    }
    static const int rates_hz[] = {10, 50, 100, 200};
    return when + avr->frequency / rates_hz[chip->registers[9] >> 2 & 3];
}

static void write_register(chip_t *chip, uint8_t value) {
    uint8_t number = chip->pointer++ & 15;
    chip->registers[number] = value;
    if (chip->kind == QMC && number == 9) avr_cycle_timer_register_usec(mcu, 5000, qmc_measure, chip);
    if (chip->kind != QMC && number == 2 && value == 1)
        avr_cycle_timer_register_usec(mcu, HALF_CONVERSION_US, hmc_sense, chip);
}

static uint8_t read_register(chip_t *chip) {
    uint8_t number = chip->pointer & 15;
    chip->pointer = chip->kind != QMC && number == 8 ? 3 : number + 1;
    return chip->registers[number];
}

static chip_t *chip_at(uint8_t address) {
    for (int layer = 0; layer < LAYERS; layer++)
        if (channels >> layer & 1 && chips[layer].kind && address == (chips[layer].kind == QMC ? 0x0D : 0x1E))
            return &chips[layer];
    return NULL;
}

static void on_bus(avr_irq_t *irq, uint32_t value, void *param) {
    avr_twi_msg_t message = ((avr_twi_msg_irq_t){.u.v = value}).u.twi;
    if (is_bus_stuck) {
        mcu->data[TWCR] &= ~TWIE;  // the transfer never ends, as when a chip holds a line low
        return;
    }
    if (message.msg & TWI_COND_STOP) {
        if (is_switched) channels = next_channels;  // the switch acts only at a STOP
        addressed = NULL;
        is_switch_addressed = false;
    }
    if (message.msg & TWI_COND_START) {
        is_switch_addressed = is_switched && message.addr >> 1 == 0x70;
        addressed = chip_at(message.addr >> 1);
        is_first_byte = true;
    }
    if (!addressed && !is_switch_addressed) return;
    if (message.msg & (TWI_COND_START | TWI_COND_WRITE))
        avr_raise_irq(bus, avr_twi_irq_msg(TWI_COND_ACK, message.addr, 1));
    if (message.msg & TWI_COND_WRITE) {
        if (is_switch_addressed)
            next_channels = message.data;
        else if (is_first_byte)
            addressed->pointer = message.data;
        else
            write_register(addressed, message.data);
        is_first_byte = false;
    }
    if (message.msg & TWI_COND_READ && addressed)
        avr_raise_irq(bus, avr_twi_irq_msg(TWI_COND_READ, message.addr, read_register(addressed)));
}

void chips_attach(avr_t *avr, bool has_switch) {
    mcu = avr;
    is_switched = has_switch;
    channels = !has_switch;
    for (int layer = 0; layer < LAYERS; layer++) chips_power_on(layer, HMC);
    bus = avr_io_getirq(avr, AVR_IOCTL_TWI_GETIRQ(0), TWI_IRQ_INPUT);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_TWI_GETIRQ(0), TWI_IRQ_OUTPUT), on_bus, NULL);
}

#include "i2c.h"

#include <avr/interrupt.h>
#include <util/delay.h>
#include <util/twi.h>

#include "board.h"

#ifndef I2C_HZ
#define I2C_HZ 400000UL
#endif
#define TIMEOUT_TICKS (3 * TICKS_PER_MS)
#define SDA_PIN _BV(PC4)
#define SCL_PIN _BV(PC5)
#define GO (_BV(TWINT) | _BV(TWEN) | _BV(TWIE))

static volatile enum { BUSY, DONE, FAILED } state;
static volatile uint8_t address_byte, left;
static volatile uint8_t *volatile cursor;

static void stop(uint8_t outcome) {
    TWCR = GO | _BV(TWSTO);
    state = outcome;
}

ISR(TWI_vect) {
    switch (TW_STATUS) {
        case TW_START:
        case TW_REP_START:
            TWDR = address_byte;
            TWCR = GO;
            break;
        case TW_MT_SLA_ACK:
        case TW_MT_DATA_ACK:
            if (!left) return stop(DONE);
            left--;
            TWDR = *cursor++;
            TWCR = GO;
            break;
        case TW_MR_DATA_ACK:
            *cursor++ = TWDR;
            left--;
            // fall through
        case TW_MR_SLA_ACK:
            TWCR = left > 1 ? GO | _BV(TWEA) : GO;
            break;
        case TW_MR_DATA_NACK:
            *cursor = TWDR;
            return stop(DONE);
        default:
            return stop(FAILED);
    }
}

static void pull_low(uint8_t pin, bool is_low) {
    DDRC = is_low ? DDRC | pin : DDRC & ~pin;
    _delay_us(5);
}

// A chip that was cut off in mid-byte holds SDA low. Nine clocks let it finish, and a STOP resets it.
// The chips are 3.3 V parts, so the lines are only ever pulled low and the 5 V pull-ups stay off.
void i2c_start(void) {
    TWCR = 0;
    for (uint8_t clock = 0; clock < 9; clock++) {
        pull_low(SCL_PIN, true);
        pull_low(SCL_PIN, false);
    }
    pull_low(SDA_PIN, true);
    pull_low(SDA_PIN, false);
    TWBR = (F_CPU / I2C_HZ - 16) / 2;
    TWCR = _BV(TWEN) | _BV(TWIE);
}

static bool transfer(uint8_t first_byte, uint8_t *bytes, uint8_t length) {
    uint32_t start = board_ticks();
    address_byte = first_byte;
    cursor = bytes;
    left = length;
    state = BUSY;
    TWCR = GO | _BV(TWSTA);
    while (state == BUSY || TWCR & _BV(TWSTO)) {
        if (board_ticks() - start > TIMEOUT_TICKS) {
            i2c_start();
            return false;
        }
    }
    return state == DONE;
}

bool i2c_write(uint8_t address, const uint8_t *bytes, uint8_t length) {
    return transfer(address << 1 | TW_WRITE, (uint8_t *)bytes, length);
}

bool i2c_set_register(uint8_t address, uint8_t number, uint8_t value) {
    uint8_t bytes[] = {number, value};
    return i2c_write(address, bytes, sizeof bytes);
}

bool i2c_read_registers(uint8_t address, uint8_t first, uint8_t *bytes, uint8_t length) {
    return i2c_write(address, &first, 1) && transfer(address << 1 | TW_READ, bytes, length);
}

// An I2C master on which no transfer waits for ever. One that times out frees the bus, and fails.
#ifndef I2C_H
#define I2C_H

#include <stdbool.h>
#include <stdint.h>

void i2c_start(void);
bool i2c_write(uint8_t address, const uint8_t *bytes, uint8_t length);
bool i2c_set_register(uint8_t address, uint8_t number, uint8_t value);
bool i2c_read_registers(uint8_t address, uint8_t first, uint8_t *bytes, uint8_t length);

#endif

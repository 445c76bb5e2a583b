// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * Sampling by bytes. Every byte is chosen with the same small chance, so a block of n bytes is
 * chosen with p = 1 - exp(-n / mean), and then stands for 1 / p blocks.
 */
#pragma once

#include <stdint.h>

/* The bytes until the next sample: at least 1. Any value will do to start *@random. */
uint64_t sampler_distance(uint64_t mean_bytes, uint64_t *random);

/* 1 / p, rounded up or down so that it is right on average. The same @dice give the same answer. */
uint64_t sampler_weight(uint64_t mean_bytes, uint64_t bytes, uint64_t dice);

/* The shape of an FFT, as in the key "cFFT(dcfo64:40:40x32:1:1*4:4096:4096)". */
#pragma once

#include "client/mkl/signature.h"

struct mkl_work mkl_fft_work(const char *key);
json_t *mkl_fft_arguments(const char *key);

/* What an NVIDIA GPU can do in one clock, which turns GPM's shares into rates. */
#pragma once

/* What NVML says about a GPU. A number that it did not give is 0. */
struct nvidia_model {
	const char *name;
	int major, minor; /* its compute capability */
	unsigned int cores, bus_bits;
};

/* Each is for the whole GPU, and 0 if it is not known. An FMA counts as two operations. */
struct nvidia_peaks {
	double fp32, fp64, tensor_fp64; /* operations in a clock of the SMs */
	double bytes;			/* in a clock of the memory */
};

struct nvidia_peaks nvidia_peaks_of(const struct nvidia_model *model);

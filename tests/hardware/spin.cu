// Known work for an NVIDIA GPU: keeps a given number of its SMs busy, and no others.
//
//   spin                  prints the number of SMs and the PCI address of CUDA's first device
//   spin BLOCKS SECONDS   prints a line when the kernel has started, and ends when it has
#include "check.cuh"

static __device__ unsigned long long now_ns()
{
	unsigned long long ns;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
	return ns;
}

__global__ void spin(unsigned long long duration_ns)
{
	for (unsigned long long start_ns = now_ns(); now_ns() - start_ns < duration_ns;)
		continue;
}

int main(int argc, char **argv)
{
	cudaDeviceProp device;

	CHECK(cudaGetDeviceProperties(&device, 0));
	if (argc != 3)
		return printf("%d %04x:%02x:%02x.0\n", device.multiProcessorCount,
			      device.pciDomainID, device.pciBusID, device.pciDeviceID) < 0;

	// A block takes so much shared memory that no second one fits on its SM.
	int shared = (int)device.sharedMemPerBlockOptin;

	CHECK(cudaFuncSetAttribute(spin, cudaFuncAttributeMaxDynamicSharedMemorySize, shared));
	spin<<<atoi(argv[1]), 1024, shared>>>(strtoull(argv[2], NULL, 10) * 1000000000);
	CHECK(cudaGetLastError());
	puts("started");
	fflush(stdout);
	CHECK(cudaDeviceSynchronize());
	return 0;
}

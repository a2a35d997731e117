// Known amounts of work for CUDA's first device.
//
//   work KIND SECONDS   repeats that work, and prints its rate about once a second: the Unix times
//                       between which it was done, and the operations or bytes in each second
//
// The kinds are fp64 and fp32 (FMAs), copy (within the GPU's memory, each byte read and written),
// to_gpu and from_gpu (over PCIe), to_peer (to the second device), and fault (a store to an address
// that is not mapped, which the driver reports as an Xid error).
#include "check.cuh"

#include <chrono>
#include <cstring>
#include <functional>

constexpr size_t BYTES = size_t(1) << 30; // far more than the L2 cache holds
constexpr int THREADS = 256, BLOCKS_PER_SM = 8;
constexpr int CHAINS = 8; // independent ones, which hide an FMA's latency
constexpr int ROUNDS = 1 << 17;

// The operands come from outside and the sum goes there, so that the compiler keeps every FMA.
template <typename T> __global__ void fmas(T factor, T term, T *out)
{
	T x[CHAINS], sum = 0;

	for (int i = 0; i < CHAINS; i++)
		x[i] = T(threadIdx.x + i);
#pragma unroll 64
	for (int round = 0; round < ROUNDS; round++)
#pragma unroll
		for (int i = 0; i < CHAINS; i++)
			x[i] = fma(x[i], factor, term);
	for (int i = 0; i < CHAINS; i++)
		sum += x[i];
	out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

__global__ void store(int *address)
{
	*address = 1;
}

static double now()
{
	using namespace std::chrono;
	return duration<double>(system_clock::now().time_since_epoch()).count();
}

// Each call of the step queues that amount of work.
static int repeat(double seconds, double amount, const std::function<void()> &step)
{
	for (double end = now() + seconds, from; (from = now()) < end;) {
		double done = 0, to;

		do {
			for (int i = 0; i < 4; i++, done += amount)
				step();
			CHECK(cudaGetLastError());
			CHECK(cudaDeviceSynchronize());
		} while ((to = now()) < from + 1);
		printf("%.6f %.6f %.6e\n", from, to, done / (to - from));
		fflush(stdout);
	}
	return 0;
}

static int copy(double seconds, double amount, void *to, const void *from)
{
	return repeat(seconds, amount,
		      [=] { CHECK(cudaMemcpyAsync(to, from, BYTES, cudaMemcpyDefault)); });
}

int main(int argc, char **argv)
{
	const char *kind = argc == 3 ? argv[1] : "";
	double seconds = argc == 3 ? atof(argv[2]) : 0;
	void *here, *other;
	int sms;

	CHECK(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
	CHECK(cudaMalloc(&here, BYTES));
	int blocks = sms * BLOCKS_PER_SM;
	double flops = 2.0 * blocks * THREADS * CHAINS * ROUNDS;

	if (!strcmp(kind, "fp64"))
		return repeat(seconds, flops,
			      [=] { fmas<<<blocks, THREADS>>>(0.999, 0.5, (double *)here); });
	if (!strcmp(kind, "fp32"))
		return repeat(seconds, flops,
			      [=] { fmas<<<blocks, THREADS>>>(0.999f, 0.5f, (float *)here); });
	if (!strcmp(kind, "copy")) {
		CHECK(cudaMalloc(&other, BYTES));
		return copy(seconds, 2.0 * BYTES, other, here);
	}
	if (!strcmp(kind, "to_gpu") || !strcmp(kind, "from_gpu")) {
		CHECK(cudaMallocHost(&other, BYTES));
		return *kind == 't' ? copy(seconds, BYTES, here, other)
				    : copy(seconds, BYTES, other, here);
	}
	if (!strcmp(kind, "to_peer")) {
		CHECK(cudaDeviceEnablePeerAccess(1, 0));
		CHECK(cudaSetDevice(1));
		CHECK(cudaMalloc(&other, BYTES));
		CHECK(cudaSetDevice(0));
		return copy(seconds, BYTES, other, here);
	}
	if (!strcmp(kind, "fault")) {
		// First it must be seen on the GPU.
		repeat(seconds, BYTES, [=] { CHECK(cudaMemsetAsync(here, 0, BYTES)); });
		store<<<1, 1>>>((int *)16);
		CHECK(cudaDeviceSynchronize());
	}
	fputs("Usage: work fp64|fp32|copy|to_gpu|from_gpu|to_peer|fault SECONDS\n", stderr);
	return 2;
}

/* The capabilities of this process. */
#include "daemon/capabilities.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define N_BITS 64

uint64_t capabilities_permitted(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2] = { 0 };

	syscall(SYS_capget, &header, data);
	return (uint64_t)data[1].permitted << 32 | data[0].permitted;
}

/* The kernel also takes out of the ambient set whatever is not in both. */
static int set(uint64_t held, uint64_t inheritable, struct error *err)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2];

	for (size_t i = 0; i < ARRAY_SIZE(data); i++, held >>= 32, inheritable >>= 32)
		data[i] = (struct __user_cap_data_struct){ (uint32_t)held, (uint32_t)held,
							   (uint32_t)inheritable };
	if (syscall(SYS_capset, &header, data) < 0)
		return error_set(err, -errno, "cannot change the capabilities");
	return 0;
}

int capabilities_make_ambient(uint64_t mask, struct error *err)
{
	int status = set(capabilities_permitted(), mask, err);

	for (unsigned long bit = 0; bit < N_BITS && status == 0; bit++)
		if (mask >> bit & 1 &&
		    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, bit, 0UL, 0UL) < 0)
			status = error_set(err, -errno, "cannot hand capability %lu down", bit);
	return status;
}

void capabilities_bound(uint64_t mask)
{
	for (unsigned long bit = 0; bit < N_BITS; bit++)
		if (!(mask >> bit & 1))
			prctl(PR_CAPBSET_DROP, bit);
}

int capabilities_keep_only(uint64_t mask, struct error *err)
{
	capabilities_bound(mask);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0)
		return error_set(err, -errno, "cannot set no-new-privileges");
	return set(capabilities_permitted() & mask, 0, err);
}

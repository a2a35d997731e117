/* A hash table with open addressing, looked up by text that has no NUL at its end. */
#include "client/mkl/groups.h"

#include "base/alloc.h"

#include <string.h>

#define MOST_KEY_BYTES (8 << 20)

struct mkl_slot {
	struct mkl_group *group; /* NULL for a free slot */
	uint32_t hash;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	return hash ^ hash >> 32;
}

static uint32_t hash_of(const char *key, size_t length)
{
	uint64_t hash = length, word = 0;

	if (length < sizeof(word)) {
		for (size_t i = 0; i < length; i++)
			word = word << 8 | (unsigned char)key[i];
		return (uint32_t)mix(mix(hash, word), 0);
	}
	for (size_t i = 0; i + sizeof(word) < length; i += sizeof(word)) {
		memcpy(&word, key + i, sizeof(word));
		hash = mix(hash, word);
	}
	memcpy(&word, key + length - sizeof(word), sizeof(word));
	return (uint32_t)mix(mix(hash, word), 0);
}

static void grow(struct mkl_groups *groups)
{
	size_t n_slots = groups->n_slots ? 2 * groups->n_slots : 16;
	struct mkl_slot *slots = xcalloc(n_slots, sizeof(*slots));

	for (size_t i = 0; i < groups->n_slots; i++) {
		size_t at = groups->slots[i].hash & (n_slots - 1);

		while (slots[at].group)
			at = (at + 1) & (n_slots - 1);
		slots[at] = groups->slots[i];
	}
	free(groups->slots);
	groups->slots = slots;
	groups->n_slots = n_slots;
}

uint32_t mkl_groups_hash(const struct mkl_groups *groups, const char *key, size_t length)
{
	uint32_t hash = hash_of(key, length);

	if (groups->n_slots)
		__builtin_prefetch(&groups->slots[hash & (groups->n_slots - 1)]);
	return hash;
}

void mkl_groups_prefetch(const struct mkl_groups *groups, uint32_t hash, size_t length)
{
	size_t mask = groups->n_slots - 1;

	for (size_t at = hash & mask; groups->n_slots && groups->slots[at].group;
	     at = (at + 1) & mask) {
		const struct mkl_group *group = groups->slots[at].group;

		if (groups->slots[at].hash == hash) {
			__builtin_prefetch(&group->routine);
			__builtin_prefetch(&group->pending);
			__builtin_prefetch(group->key + length);
			return;
		}
	}
}

struct mkl_group *mkl_groups_get(struct mkl_groups *groups, const char *key, size_t length)
{
	return mkl_groups_get_hashed(groups, key, length, hash_of(key, length));
}

struct mkl_group *mkl_groups_get_hashed(struct mkl_groups *groups, const char *key, size_t length,
					uint32_t hash)
{
	struct mkl_group *group;
	size_t at;

	if (2 * groups->n >= groups->n_slots)
		grow(groups);
	for (at = hash & (groups->n_slots - 1); groups->slots[at].group;
	     at = (at + 1) & (groups->n_slots - 1)) {
		if (groups->slots[at].hash != hash)
			continue;
		group = groups->slots[at].group;
		if (group->length == length && memcmp(group->key, key, length) == 0)
			return group;
	}
	if (groups->n == groups->limit || groups->key_bytes + length > MOST_KEY_BYTES) {
		groups->overflowed = true;
		return NULL;
	}
	group = xzalloc(sizeof(*group) + length + 1);
	group->length = (uint32_t)length;
	memcpy(group->key, key, length);
	*ARRAY_PUSH(groups->list, groups->n) = group;
	groups->slots[at] = (struct mkl_slot){ group, hash };
	groups->key_bytes += length;
	return group;
}

void mkl_groups_free(struct mkl_groups *groups)
{
	for (size_t i = 0; i < groups->n; i++) {
		free(groups->list[i]->signature);
		free(groups->list[i]);
	}
	free(groups->list);
	free(groups->slots);
}

/* A frame in a fraction of its size, as its differences from an earlier one. Nothing is lost. */
#pragma once

#include "model/frame.h"

/*
 * The packed copy has only a frame's header: its words and reasons need frame_unpack(). It takes
 * *size bytes. Returns NULL if the two frames differ in their layout or reasons.
 */
struct frame *frame_pack(const struct frame *frame, const struct frame *base, size_t *size);

struct frame *frame_unpack(const struct frame *packed, const struct frame *base);

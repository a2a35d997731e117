/* known-loop N: executes N instructions in an aarch64 loop, and a few thousand around it. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	long rounds = argc == 2 ? strtol(argv[1], NULL, 10) / 2 : 0;

	if (rounds <= 0) {
		fputs("usage: known-loop INSTRUCTIONS\n", stderr);
		return 2;
	}
	__asm__ volatile("1: subs %0, %0, #1\n\tb.ne 1b" : "+r"(rounds) : : "cc");
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only
/* Usage: step FILE. A step of a build that takes next to no time: it creates the file. */
#include <fcntl.h>

int main(int argc, char **argv)
{
	return argc != 2 || creat(argv[1], 0600) < 0;
}

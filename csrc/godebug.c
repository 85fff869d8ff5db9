//go:build cgo && !nompi

// Starts the Go runtime with GODEBUG=madvdontneed=0; internal/regcache says why.
// The runtime reads that only as it starts, and a library has no other way to set it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "shim.h"

const char *tutti_displaced;

#ifdef __GLIBC__ // which gives constructors the arguments of main

extern char **environ;

// The runtime reads the array that the kernel put behind argv, which cannot grow. So
// the setting takes the place of one of these, until package mpi puts that back.
// Shells and launchers set them, and no Go code needs them so early.
static const char *const spare[] = {
	"GODEBUG=", "_=", "SHLVL=", "OLDPWD=", "PMIX_VERSION=", "GFORTRAN_UNBUFFERED_PRECONNECTED=", "SLURM_PRIO_PROCESS=",
};

static char **find_spare(char **env) {
	for (size_t i = 0; i < sizeof spare / sizeof *spare; i++)
		for (char **slot = env; *slot != NULL; slot++)
			if (strncmp(*slot, spare[i], strlen(spare[i])) == 0) return slot;
	return NULL;
}

// In a shared library the runtime starts in a constructor too, of a later priority.
__attribute__((constructor(101))) static void free_lazily(int argc, char **argv) {
	char **env = argv + argc + 1, **slot = find_spare(env);
	if (slot == NULL) return;
	if (environ == env) { // C code keeps the environment as it is
		size_t count = 1;
		while (env[count - 1] != NULL) count++;
		char **copy = malloc(count * sizeof *env);
		if (copy == NULL) return;
		environ = memcpy(copy, env, count * sizeof *env);
	}
	// The last setting counts, which is the user's if there is one.
	const char *users = strncmp(*slot, spare[0], strlen(spare[0])) == 0 ? *slot + strlen(spare[0]) : "";
	size_t room = strlen(users) + 32;
	char *setting = malloc(room);
	if (setting == NULL) return;
	snprintf(setting, room, "GODEBUG=madvdontneed=0,%s", users);
	tutti_displaced = *slot;
	*slot = setting;
}

#endif

/* Stands in for libnuma, and tells HotSpot of two nodes. It binds no memory. */
#define _GNU_SOURCE
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

struct bitmask {
    unsigned long size;
    unsigned long *bits;
};

static unsigned long both = 3, neither = 0;
static struct bitmask all = {64, &both}, none = {64, &neither};

unsigned long numa_all_nodes[8] = {3};
struct bitmask *numa_all_nodes_ptr = &all, *numa_nodes_ptr = &all;

/* The thread named "second" is on the second node, whatever processors the machine has. */
int sched_getcpu(void) {
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    return strcmp(name, "second") == 0;
}

/* Each node has the processor of its own number. JDK 8 and 11 ask in the old way, and later ones in the new. */
__asm__(".symver old_node_to_cpus, numa_node_to_cpus@libnuma_1.1");
int old_node_to_cpus(int node, unsigned long *cpus, int bytes) {
    memset(cpus, 0, bytes);
    cpus[0] = 1UL << node;
    return 0;
}

__asm__(".symver new_node_to_cpus, numa_node_to_cpus@@libnuma_1.2");
int new_node_to_cpus(int node, struct bitmask *cpus) {
    return old_node_to_cpus(node, cpus->bits, cpus->size / 8);
}

int numa_available(void) { return 0; }
int numa_max_node(void) { return 1; }
int numa_num_configured_nodes(void) { return 2; }
int numa_distance(int from, int to) { return from == to ? 10 : 20; }
int numa_bitmask_isbitset(struct bitmask *mask, unsigned bit) { return bit < 64 && (mask->bits[0] >> bit & 1); }
int numa_bitmask_equal(struct bitmask *one, struct bitmask *other) { return one->bits[0] == other->bits[0]; }
struct bitmask *numa_get_membind(void) { return &all; }
struct bitmask *numa_get_run_node_mask(void) { return &all; }
struct bitmask *numa_get_interleave_mask(void) { return &none; }
long numa_move_pages(int pid, unsigned long count, void **pages, const int *nodes, int *status, int flags) { return -1; }
void numa_tonode_memory(void *start, size_t bytes, int node) {}
void numa_interleave_memory(void *start, size_t bytes, void *nodes) {}
void numa_set_bind_policy(int is_strict) {}
void numa_set_preferred(int node) {}

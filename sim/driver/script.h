/* A script is a list of statements; `script.c` gives them meaning. */
#ifndef SIM_SCRIPT_H
#define SIM_SCRIPT_H

#include "driver.h"

#define MAX_WORDS 16

typedef struct statement {
    /* The first is the command. */
    char *words[MAX_WORDS];
    size_t word_count;
    /* Words of the form NAME=VALUE. */
    char *options[MAX_WORDS];
    size_t option_count;
    struct statement *block, *next;
} statement_t;

statement_t *parse_script(const char *text);

/* Counts from 1. With no `otherwise`, the word must be there. */
const char *word(const statement_t *statement, size_t index, const char *otherwise);
uint64_t number(const statement_t *statement, size_t index, const char *otherwise);
const char *option(const statement_t *statement, const char *name, const char *otherwise);
uint64_t number_option(const statement_t *statement, const char *name, const char *otherwise);

/* ---- names.c: what a script's names stand for ---- */

/* Only before the script starts. */
void declare(const char *name);
/* Holds memory, a stream or an event. All threads share it. */
void **variable(const char *name);
/* Allocates the memory that `address` names, if it is one of the five buffers. */
void prepare_buffer(const char *address);
/* NAME, NAME+OFFSET or NAME-OFFSET. `inset` applies to one of the five buffers that has no offset. */
char *address_of(const char *address, size_t inset);

/* ---- spellings.c: the HIP calls that a statement's `via` chooses among ---- */

#define BUFFER_BYTES (128 << 20)

/* Where work goes: to the stream, or as the next node of `graph` if that is not null. */
typedef struct {
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphNode_t last_node;
} target_t;

/* Each node depends on the one before. */
#define ADD_NODE(function, target, ...)                                                                                \
    function(&(target)->last_node, (target)->graph, &(hipGraphNode_t){(target)->last_node},                            \
             (target)->last_node != NULL, __VA_ARGS__)

/* Registers the script's kernels, as a program does before `main`. */
void register_kernels(const statement_t *script);
/* Makes the buffers and modules that the script needs, before its first range opens. */
void prepare_work(const statement_t *script);
void launch_as_told(const statement_t *statement, target_t *target);
void copy_as_told(const statement_t *statement, target_t *target);
void fill_as_told(const statement_t *statement, target_t *target);
void *allocate_as_told(const statement_t *statement, hipStream_t stream);
void free_as_told(const statement_t *statement, void *pointer, hipStream_t stream);

#endif

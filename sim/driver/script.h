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

/* ---- spellings.c: the HIP calls that a statement's `via` chooses among ---- */

/* Allocates what the script's copies need, before its first range opens. */
void prepare_buffers(const statement_t *script);
void launch_as_told(const statement_t *statement, hipStream_t stream);
void copy_as_told(const statement_t *statement, hipStream_t stream);
void *allocate_as_told(const statement_t *statement, hipStream_t stream);
void free_as_told(const statement_t *statement, void *pointer, hipStream_t stream);

#endif

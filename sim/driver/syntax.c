/* Splits a script into statements. */
#include <string.h>

#include "script.h"

static void add_word(statement_t *statement, char *text, bool quoted) {
    bool is_option = !quoted && statement->word_count && strchr(text, '=');
    size_t *count = is_option ? &statement->option_count : &statement->word_count;
    if (*count == MAX_WORDS) sim_die("script: %s has too many words", statement->words[0]);
    (is_option ? statement->options : statement->words)[(*count)++] = text;
}

static void read_word(statement_t *statement, const char **cursor) {
    const char *start = *cursor;
    bool quoted = *start == '"' || *start == '\'';
    const char *end = quoted ? strchr(start + 1, *start) : start + strcspn(start, " \t\r\n;{}");
    if (!end) sim_die("script: a quote is not closed");
    add_word(statement, strndup(start + quoted, (size_t)(end - start - quoted)), quoted);
    *cursor = end + quoted;
}

/* Reads up to a closing brace or the end. */
static statement_t *read_block(const char **cursor) {
    statement_t *first = NULL, **link = &first, *open = NULL;
    for (;;) {
        *cursor += strspn(*cursor, " \t\r");
        if (**cursor == '\0' || **cursor == '}') return first;
        if (**cursor == ';' || **cursor == '\n') {
            ++*cursor;
            open = NULL;
        } else if (**cursor == '{') {
            if (!open) sim_die("script: a block has no command");
            ++*cursor;
            open->block = read_block(cursor);
            if (*(*cursor)++ != '}') sim_die("script: a block is not closed");
            open = NULL;
        } else {
            if (!open) {
                open = *link = sim_allocate(sizeof *open);
                link = &open->next;
            }
            read_word(open, cursor);
        }
    }
}

statement_t *parse_script(const char *text) {
    statement_t *script = read_block(&text);
    if (*text) sim_die("script: a } closes nothing");
    return script;
}

const char *word(const statement_t *statement, size_t index, const char *otherwise) {
    if (index < statement->word_count) return statement->words[index];
    if (!otherwise) sim_die("script: %s needs more words", statement->words[0]);
    return otherwise;
}

uint64_t number(const statement_t *statement, size_t index, const char *otherwise) {
    return sim_number(word(statement, index, otherwise), statement->words[0]);
}

const char *option(const statement_t *statement, const char *name, const char *otherwise) {
    size_t length = strlen(name);
    for (size_t i = 0; i < statement->option_count; i++) {
        const char *given = statement->options[i];
        if (strncmp(given, name, length) == 0 && given[length] == '=') return given + length + 1;
    }
    return otherwise;
}

uint64_t number_option(const statement_t *statement, const char *name, const char *otherwise) {
    return sim_number(option(statement, name, otherwise), name);
}

/* The state of one parse, shared by the grammar and the code around it. */
#pragma once

#include "lang/lexer.h"

struct Parser {
    Lexer lexer;
    Token token, previous; /* the last two handed to the grammar */
    uint32_t text_end;     /* of the last token that has text of its own */
    Site *progress;        /* the last token, for Compiler.working_on */
    Ast *result;
};

/* Hands the grammar its next token. The first says whether a module or an expression follows. */
TokenKind python_lex(PYTHON_STYPE *value, Span *span, Compiler *c, Parser *parser);

/* A token that the grammar could have taken, with its name there. */
typedef struct Expected {
    TokenKind kind;
    const char *name;
} Expected;

/* Explains why the grammar cannot take parser->token. */
_Noreturn void fail_on_token(Parser *parser, const Expected *expected, int num_expected);

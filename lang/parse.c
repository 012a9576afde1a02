/* Connects the lexer to the grammar. */
#include "lang/parse.h"

#include "lang/parser.h"
#include "lang/unicode.h"

static bool is_layout(TokenKind kind) {
    return kind == TOKEN_NEWLINE || kind == TOKEN_INDENT || kind == TOKEN_DEDENT || kind == TOKEN_END;
}

TokenKind python_lex(PYTHON_STYPE *value, Span *span, Compiler *c, Parser *parser) {
    Lexer *lexer = &parser->lexer;
    parser->previous = parser->token;
    if (parser->token.kind == TOKEN_PYTHON_EMPTY)
        parser->token.kind = lexer->ignores_lines ? TOKEN_START_EXPRESSION : TOKEN_START_MODULE;
    else
        parser->token = *lexer_next(lexer);

    const Token *token = &parser->token;
    /* Layout tokens sit at the end of the text before them, so that a block ends with its last statement. */
    if (!is_layout(token->kind))
        parser->text_end = token->end;
    *span = (Span){lexer->source, is_layout(token->kind) ? parser->text_end : token->begin, parser->text_end};
    parser->progress->span = *span;
    if (token->kind == TOKEN_NAME)
        value->TOKEN_NAME = intern_identifier(c, *span);
    else if (token->kind == TOKEN_FSTRING_TEXT)
        value->TOKEN_FSTRING_TEXT = token->is_raw;
    return token->kind;
}

static const Ast *parse(Compiler *c, const Source *source, bool is_expression) {
    Parser parser = {.lexer = {.c = c, .source = source, .ignores_lines = is_expression},
                     .token = {.kind = TOKEN_PYTHON_EMPTY},
                     .progress = NEW(c, Site)};
    const Site *outer = c->working_on;
    c->working_on = parser.progress;
    python_parse(c, &parser);
    c->working_on = outer;
    return parser.result;
}

const Ast *parse_module(Compiler *c, const Source *source) {
    return parse(c, decode_source(c, source), false);
}

const Ast *parse_expression(Compiler *c, const Source *source) {
    check_utf8(c, source);
    return parse(c, source, true);
}

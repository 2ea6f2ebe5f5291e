/* Whether a client may use the account that it has logged in to. StarRocks matches an account's
 * host against turnout's address, so turnout matches it against the client's. Clients are given as
 * the text of an IP address, and accounts as current_user() spells them. For any thread. */
#pragma once

#include <stdbool.h>

enum account_match {
    ACCOUNT_DIFFERS, /* or it cannot be understood */
    ACCOUNT_MATCHES,
    ACCOUNT_NEEDS_LOOKUP, /* its host is a name: see account_resolves_to() */
};

/* The statement that gives the account as its one cell. */
const char *account_question(bool mysql);

/* While a password has expired, MariaDB runs nothing but SET, and MySQL 8 not even that. This one
 * fails, with the account in its error. The second function returns that for g_free(), or NULL. */
#define ACCOUNT_EXPIRED_QUESTION "SET autocommit = concat('<', current_user(), '>')"
char *account_in_error(const char *error);

/* Whether a login's error with this code depends on whether the password was right. */
bool account_error_tells_password(unsigned code);

enum account_match account_match(const char *account, const char *client);

/* Waits for the resolver: keep it off the workers' loops. */
bool account_resolves_to(const char *account, const char *client);

/* A user of a security integration has no stored account, and current_user() shows the address that
 * StarRocks saw, which restricts nothing. If the account may be such a one, the first function
 * returns a statement for g_free(), and otherwise NULL. The second reads that statement's error. */
char *account_existence_question(const char *account);
bool account_is_ephemeral(const char *account, const char *error);

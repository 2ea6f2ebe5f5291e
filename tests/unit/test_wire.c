#include "parser/wire/execute.h"
#include "parser/wire/handshake.h"
#include "parser/wire/proxy.h"
#include "parser/wire/result.h"
#include "tests/unit/unit.h"

#include <glib.h>
#include <string.h>

#define BYTES(literal) ((struct wire_span){(const uint8_t *)(literal), sizeof(literal) - 1})

static struct wire_span payload_of(const struct wire_writer *w)
{
    struct wire_reader r = wire_reader_of(wire_span_of(&w->out));
    return wire_get_packet(&r);
}

static void test_lenenc_round_trips_and_needs_every_byte(void **state)
{
    static const struct {
        uint64_t value;
        size_t size;
    } cases[] = {{0, 1},     {250, 1},      {251, 3},       {0xffff, 3},
                 {65536, 4}, {0xffffff, 4}, {0x1000000, 9}, {UINT64_MAX, 9}};
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf b = {.limit = 16};
        wire_put_lenenc(&b, cases[i].value);
        assert_int_equal(b.len, cases[i].size);
        for (size_t len = 0; len <= b.len; len++) {
            struct wire_reader r = wire_reader_of((struct wire_span){(uint8_t *)b.data, len});
            assert_int_equal(wire_get_lenenc(&r), len == b.len ? cases[i].value : 0);
            assert_int_equal(r.bad, len < b.len);
        }
        buf_free(&b);
    }
}

static void test_long_messages_are_split_and_joined(void **state)
{
    static const size_t sizes[] = {0, WIRE_FULL - 2, WIRE_FULL - 1, WIRE_FULL};
    char *text = g_strnfill(WIRE_FULL, 'x');
    (void)state;

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct wire_writer w = {.out.limit = 1 << 25};
        struct buf joined = {.limit = 1 << 25};
        struct wire_frame frame;

        wire_write_command(&w, WIRE_COM_QUERY, text, sizes[i]);
        struct wire_span all = wire_span_of(&w.out), cut = {all.data, all.len - 1};
        assert_int_equal(wire_measure(cut, 0, &frame), WIRE_READ_MORE);
        assert_int_equal(wire_measure(all, 1, &frame), WIRE_READ_BAD);
        assert_int_equal(wire_measure(all, 0, &frame), WIRE_READ_OK);
        assert_int_equal(frame.size, all.len);
        assert_int_equal(frame.payload_len, sizes[i] + 1);
        assert_int_equal(frame.next_seq, sizes[i] + 1 < WIRE_FULL ? 1 : 2);
        wire_join(all, &joined);
        assert_int_equal(joined.data[0], WIRE_COM_QUERY);
        assert_int_equal(strspn(joined.data + 1, "x"), sizes[i]);
        buf_free(&w.out);
        buf_free(&joined);
    }
    g_free(text);
}

static void test_greeting_loses_mariadb_extensions(void **state)
{
    struct wire_span mariadb = BYTES(
        "\x0a"
        "5.5.5-10.11\0\x2a\0\0\0abcdefgh\0\xfe\xf7\x2d\x02\0\xff\x81\x15\0\0\0\0\0\0\x1d\0\0\0"
        "ijklmnopqrst\0mysql_native_password\0");
    struct wire_writer w = {.out.limit = 256};
    struct wire_greeting greeting;
    (void)state;

    assert_true(wire_parse_greeting(mariadb, &greeting));
    assert_int_equal(greeting.connection_id, 42);
    assert_int_equal(greeting.capabilities, 0x81fff7fe);
    assert_memory_equal(greeting.nonce, "abcdefghijklmnopqrst", WIRE_NONCE_SIZE);
    wire_write_greeting(&w, &greeting);

    struct wire_span written = payload_of(&w);
    assert_int_equal(written.len, mariadb.len);
    for (size_t i = 0; i < written.len; i++)
        assert_int_equal(written.data[i], mariadb.data[i] == 0x1d ? 0 : mariadb.data[i]);
    assert_false(wire_parse_greeting((struct wire_span){mariadb.data, 50}, &greeting));
    buf_free(&w.out);
}

static void test_login_round_trips(void **state)
{
    struct wire_login read, login = {.capabilities = WIRE_CAP_RELAYED,
                                     .charset = 45,
                                     .user = BYTES("ann"),
                                     .auth = BYTES("a\0b"),
                                     .database = BYTES("hive.ssb"),
                                     .plugin = BYTES("p"),
                                     .attributes = BYTES("\1a\1b\x0cprogram_name\2bi")};
    struct wire_writer w = {.out.limit = 256};
    (void)state;

    wire_write_login(&w, &login);
    assert_false(wire_wants_tls(payload_of(&w)));
    assert_true(wire_parse_login(payload_of(&w), &read));
    assert_true(wire_span_is(read.user, "ann") && wire_span_is(read.database, "hive.ssb"));
    assert_int_equal(read.auth.len, 3);
    assert_true(wire_span_is(wire_login_attribute(&read, "program_name"), "bi"));
    assert_int_equal(wire_login_attribute(&read, "b").len, 0);

    assert_true(wire_parse_change_user(BYTES("bob\0\1xdb\0\x21\0q\0"), &read));
    assert_true(wire_span_is(read.user, "bob") && wire_span_is(read.database, "db"));
    assert_int_equal(read.charset, 33);
    assert_false(wire_parse_change_user(BYTES("bob\0\x14x"), &read));
    buf_free(&w.out);
}

static void test_own_result_reads_back(void **state)
{
    const struct wire_field fields[] = {{"a", WIRE_TYPE_VAR_STRING, ""},
                                        {"b", WIRE_TYPE_LONGLONG, NULL}};
    (void)state;

    for (int deprecate_eof = 0; deprecate_eof < 2; deprecate_eof++) {
        struct wire_writer w = {.out.limit = 256, .seq = 1, .deprecate_eof = deprecate_eof};
        struct wire_result result;
        struct wire_span cells[3];
        struct wire_column column;

        wire_write_fields(&w, fields, 2, 1, 0);
        assert_int_equal(w.seq, deprecate_eof ? 6 : 7);
        assert_true(wire_parse_result(wire_span_of(&w.out), deprecate_eof, &result));
        assert_false(wire_parse_text_row(result.first_row, cells, 1));
        assert_false(wire_parse_text_row(result.first_row, cells, 3));
        assert_true(wire_parse_text_row(result.first_row, cells, 2));
        assert_true(cells[0].data && !cells[1].data);
        struct wire_reader r = wire_reader_of(result.definitions);
        assert_true(wire_parse_column(wire_get_packet(&r), &column));
        assert_int_equal(column.type, WIRE_TYPE_VAR_STRING);
        buf_free(&w.out);
    }
}

static void test_bound_values_as_text(void **state)
{
    const struct {
        struct wire_span bytes;
        const char *text;
        enum sql_type_id want;
        uint8_t type;
        bool is_unsigned;
    } cases[] = {
        {BYTES("\xff"), "-1", SQL_TYPE_INTEGER, WIRE_TYPE_TINY, false},
        {BYTES("\xff"), "255", SQL_TYPE_INTEGER, WIRE_TYPE_TINY, true},
        {BYTES("\0\x80"), "-32768", SQL_TYPE_INTEGER, WIRE_TYPE_SHORT, false},
        {BYTES("\0\0\0\0\0\0\0\x80"), "-9223372036854775808", SQL_TYPE_INTEGER, WIRE_TYPE_LONGLONG,
         false},
        {BYTES("\0\0\0\0\0\0\0\x80"), "9223372036854775808", SQL_TYPE_OTHER, WIRE_TYPE_LONGLONG,
         true},
        {BYTES("\xcd\xcc\xcc\x3d"), "0.1", SQL_TYPE_FLOAT, WIRE_TYPE_FLOAT, false},
        {BYTES("\x34\x33\x33\x33\x33\x33\xd3\x3f"), "0.30000000000000004", SQL_TYPE_DOUBLE,
         WIRE_TYPE_DOUBLE, false},
        {BYTES("\0\0\0\0\0\0\xf0\x7f"), "inf", SQL_TYPE_OTHER, WIRE_TYPE_DOUBLE, false},
        {BYTES("\xcb\x07\x01\x1f"), "1995-01-31", SQL_TYPE_DATE, WIRE_TYPE_DATE, false},
        {BYTES("\xcb\x07\x02\x1f"), "", SQL_TYPE_OTHER, WIRE_TYPE_DATE, false},
        {BYTES("\xcb\x07\x01\x1f\x01\0\0"), "1995-01-31", SQL_TYPE_OTHER, WIRE_TYPE_DATE, false},
        {BYTES(""), "", SQL_TYPE_OTHER, WIRE_TYPE_DATETIME, false},
        {BYTES("\xcb\x07\x01\x1f\x17\x3b\x01\x05\0\0\0"), "1995-01-31 23:59:01.000005",
         SQL_TYPE_DATETIME, WIRE_TYPE_DATETIME, false},
        {BYTES("O'Hare"), "O'Hare", SQL_TYPE_STRING, WIRE_TYPE_VAR_STRING, false},
        {BYTES("x"), "x", SQL_TYPE_OTHER, WIRE_TYPE_BLOB, false},
    };
    struct arena *arena = arena_new(1 << 16);
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct wire_value value = {
            .type = cases[i].type, .is_unsigned = cases[i].is_unsigned, .bytes = cases[i].bytes};
        struct sql_parameter got = wire_value_text(&value, arena);
        assert_int_equal(got.type, cases[i].want);
        assert_int_equal(got.len, strlen(cases[i].text));
        assert_string_equal(got.text, cases[i].text);
    }
    arena_free(arena);
}

static void test_execute_gains_earlier_types_and_long_data(void **state)
{
    struct wire_value values[3] = {[2] = {.sent_apart = true, .bytes = BYTES("long")}};
    struct wire_execute execute = {.values = values, .count = 3};
    struct wire_span sent = BYTES("\7\0\0\0\0\1\0\0\0\6\0\x2a"),
                     want = BYTES("\7\0\0\0\0\1\0\0\0\2\1\1\0\3\0\xfd\0\x2a\4long");
    struct buf out = {.limit = 64};
    (void)state;

    assert_false(wire_parse_execute(sent, &execute));
    execute.types = BYTES("\1\0\3\0\xfd\0");
    assert_false(wire_parse_execute((struct wire_span){sent.data, sent.len - 1}, &execute));
    assert_true(wire_parse_execute(sent, &execute));
    wire_put_execute(&out, &execute);
    assert_int_equal(out.len, want.len);
    assert_memory_equal(out.data, want.data, want.len);
    buf_free(&out);
}

static void test_proxy_headers(void **state)
{
    const struct {
        struct wire_span header;
        const char *want; /* NULL if it is malformed */
    } cases[] = {
        {BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 5 6\r\n"), "PROXY TCP4 192.0.2.1 192.0.2.2 5 6\r\n"},
        {BYTES("PROXY TCP6 2001:db8::1 ::1 5 6\r\n"), "PROXY TCP6 2001:db8::1 ::1 5 6\r\n"},
        {BYTES("PROXY UNKNOWN\r\n"), "PROXY TCP4 0.0.0.0 0.0.0.0 0 0\r\n"},
        {BYTES("\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0f\xc0\0\2\1\xc0\0\2\2\1\0\0\6\4\0\0"),
         "PROXY TCP4 192.0.2.1 192.0.2.2 256 6\r\n"},
        {BYTES("\r\n\r\n\0\r\nQUIT\n\x20\0\0\0"), "PROXY TCP4 0.0.0.0 0.0.0.0 0 0\r\n"},
        {BYTES("\r\n\r\n\0\r\nQUIT\n\x21\x21\0\1\0"), NULL},
        {BYTES("\r\n\r\n\0\r\nQUIT\n\x21\x11\xff\xff"), NULL},
        {BYTES("PROXY TCP4 ::1 ::1 5 6\r\n"), NULL},
        {BYTES("PROXY TCP4 192.0.2.1 192.0.2.2 65536 6\r\n"), NULL},
        {BYTES("PROXY TCP4 192.0.2.1\r\n"), NULL},
        {BYTES("GET /"), NULL},
    };
    (void)state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct wire_endpoints ends = {.source.v4.sin_family = AF_INET,
                                      .destination.v4.sin_family = AF_INET};
        struct wire_span header = cases[i].header;
        struct buf out = {.limit = 256};
        size_t size;

        assert_int_equal(wire_parse_proxy(header, &ends, &size),
                         cases[i].want ? WIRE_READ_OK : WIRE_READ_BAD);
        if (!cases[i].want)
            continue;
        assert_int_equal(size, header.len);
        wire_put_proxy(&out, &ends);
        assert_string_equal(out.data, cases[i].want);
        while (header.len--)
            assert_int_equal(wire_parse_proxy(header, &ends, &size), WIRE_READ_MORE);
        buf_free(&out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lenenc_round_trips_and_needs_every_byte),
        cmocka_unit_test(test_long_messages_are_split_and_joined),
        cmocka_unit_test(test_greeting_loses_mariadb_extensions),
        cmocka_unit_test(test_login_round_trips),
        cmocka_unit_test(test_own_result_reads_back),
        cmocka_unit_test(test_bound_values_as_text),
        cmocka_unit_test(test_execute_gains_earlier_types_and_long_data),
        cmocka_unit_test(test_proxy_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

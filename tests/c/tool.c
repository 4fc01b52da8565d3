/* The tool interface: settings, counters and events. */
#include "check.h"

#define OK(call) CHECK_EQ(call, MPI_SUCCESS)

typedef unsigned long long number;

static MPI_T_cvar_handle setting(const char *name, MPI_Datatype expected)
{
    MPI_T_cvar_handle handle;
    MPI_Datatype type;
    int index, count, bind;
    OK(MPI_T_cvar_get_index(name, &index));
    OK(MPI_T_cvar_get_info(index, NULL, NULL, NULL, &type, NULL, NULL, NULL, &bind, NULL));
    CHECK(type == expected && bind == MPI_T_BIND_NO_OBJECT);
    OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    CHECK(expected == MPI_CHAR ? count > 50 : count == 1);
    return handle;
}

static void settings_before_init(void)
{
    MPI_T_cvar_handle limit = setting("eager_limit", MPI_UNSIGNED_LONG_LONG), stale = limit;
    MPI_T_cvar_handle skip = setting("check_skip", MPI_CHAR), copy = setting("single_copy", MPI_INT);
    number value;
    char text[128];
    int is_on;
    OK(MPI_T_cvar_read(limit, &value));
    CHECK_EQ(value, 5000); /* The test sets HT_EAGER_LIMIT. */
    CHECK_EQ(MPI_T_cvar_write(limit, &(number){1ull << 40}), MPI_T_ERR_INVALID);
    OK(MPI_T_cvar_write(limit, &(number){16}));
    OK(MPI_T_cvar_write(skip, "Conflicts, types"));
    CHECK_EQ(MPI_T_cvar_write(skip, "nothing such"), MPI_T_ERR_INVALID);
    OK(MPI_T_cvar_read(skip, text));
    CHECK_EQ(strcmp(text, "types,conflicts"), 0);
    OK(MPI_T_cvar_write(copy, &(int){0}));
    OK(MPI_T_cvar_read(copy, &is_on));
    CHECK_EQ(is_on, 0);
    OK(MPI_T_cvar_handle_free(&limit));
    CHECK(limit == MPI_T_CVAR_HANDLE_NULL);
    CHECK_EQ(MPI_T_cvar_read(stale, &value), MPI_T_ERR_INVALID_HANDLE);
}

/* The limit that the tool has written is in force: a send just above it waits for its receive. */
static void settings_after_init(void)
{
    MPI_T_cvar_handle limit = setting("eager_limit", MPI_UNSIGNED_LONG_LONG);
    MPI_Request request;
    char data[17] = {0}, room[17];
    number value;
    int is_done;
    OK(MPI_T_cvar_read(limit, &value));
    CHECK_EQ(value, 16);
    CHECK_EQ(MPI_T_cvar_write(limit, &value), MPI_T_ERR_CVAR_SET_NEVER);
    MPI_Isend(data, 17, MPI_CHAR, 0, 0, MPI_COMM_SELF, &request);
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    CHECK(!is_done);
    MPI_Recv(room, 17, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Each item is in one category, and its name leads back to it. */
static void lists(void)
{
    int categories, controls, measures, events, sums[3] = {0}, found;
    OK(MPI_T_category_get_num(&categories));
    OK(MPI_T_cvar_get_num(&controls));
    OK(MPI_T_pvar_get_num(&measures));
    OK(MPI_T_event_get_num(&events));
    for (int category = 0; category < categories; category++) {
        char name[64], meaning[200];
        int length = sizeof name, counts[3], inner, indices[64], class;
        OK(MPI_T_category_get_info(category, name, &length, NULL, NULL, &counts[0], &counts[1], &inner));
        OK(MPI_T_category_get_index(name, &found));
        CHECK(found == category && length == (int)strlen(name) + 1 && inner == 0);
        OK(MPI_T_category_get_categories(category, 0, NULL));
        OK(MPI_T_category_get_num_events(category, &counts[2]));
        OK(MPI_T_category_get_cvars(category, 64, indices));
        for (int at = 0; at < counts[0]; at++, sums[0]++) {
            OK(MPI_T_cvar_get_info(indices[at], name, &(int){64}, NULL, NULL, NULL, meaning, &(int){200}, NULL, NULL));
            CHECK(MPI_T_cvar_get_index(name, &found) == MPI_SUCCESS && found == indices[at] && *meaning);
        }
        OK(MPI_T_category_get_pvars(category, 64, indices));
        for (int at = 0; at < counts[1]; at++, sums[1]++) {
            OK(MPI_T_pvar_get_info(indices[at], name, &(int){64}, NULL, &class, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
            CHECK(MPI_T_pvar_get_index(name, class, &found) == MPI_SUCCESS && found == indices[at]);
            CHECK_EQ(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_TIMER, &found), MPI_T_ERR_INVALID_NAME);
        }
        OK(MPI_T_category_get_events(category, 64, indices));
        for (int at = 0; at < counts[2]; at++, sums[2]++) {
            OK(MPI_T_event_get_info(indices[at], name, &(int){64}, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
            CHECK(MPI_T_event_get_index(name, &found) == MPI_SUCCESS && found == indices[at]);
        }
    }
    CHECK(sums[0] == controls && sums[1] == measures && sums[2] == events && controls && measures && events);
    CHECK_EQ(MPI_T_category_get_num_events(categories, &found), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(MPI_T_category_get_num_events(-1, &found), MPI_T_ERR_INVALID_INDEX);
}

static void strings_and_enumerations(void)
{
    MPI_T_enum values;
    char name[5] = "....";
    int index, length = 0, count, value;
    OK(MPI_T_cvar_get_index("single_copy", &index));
    OK(MPI_T_cvar_get_info(index, name, &length, NULL, NULL, &values, NULL, NULL, NULL, NULL));
    CHECK(length == 12 && name[0] == '.');
    length = 4;
    OK(MPI_T_cvar_get_info(index, name, &length, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    CHECK(length == 4 && !strcmp(name, "sin"));
    OK(MPI_T_enum_get_info(values, &count, NULL, NULL));
    OK(MPI_T_enum_get_item(values, 1, &value, name, &length));
    CHECK(count == 2 && value == 1 && !strcmp(name, "on"));
    CHECK_EQ(MPI_T_enum_get_item(values, 2, &value, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &count, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
}

static MPI_T_pvar_session session;

static MPI_T_pvar_handle meter(const char *name, int class)
{
    MPI_T_pvar_handle handle;
    int index, count;
    OK(MPI_T_pvar_get_index(name, class, &index));
    OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    return handle;
}

static number reading(MPI_T_pvar_handle handle)
{
    number value;
    OK(MPI_T_pvar_read(session, handle, &value));
    return value;
}

/* Four messages round the ring, of 4, 8, 12 and 16 bytes, each in another way. */
static void go_round(void)
{
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, out[4] = {0}, in[4][9];
    char buffer[1000];
    MPI_Request requests[4];
    MPI_Message message;
    MPI_Buffer_attach(buffer, sizeof buffer);
    MPI_Sendrecv(out, 1, MPI_INT, next, 1, in[0], 9, MPI_INT, previous, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Bsend(out, 2, MPI_INT, next, 2, MPI_COMM_WORLD);
    MPI_Recv(in[1], 9, MPI_INT, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Isend(out, 3, MPI_INT, next, 3, MPI_COMM_WORLD, &requests[0]);
    MPI_Mprobe(previous, 3, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in[2], 9, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Ssend_init(out, 4, MPI_INT, next, 4, MPI_COMM_WORLD, &requests[1]);
    MPI_Recv_init(in[3], 9, MPI_INT, previous, MPI_ANY_TAG, MPI_COMM_WORLD, &requests[2]);
    MPI_Startall(2, requests + 1);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[1]);
    MPI_Request_free(&requests[2]);
    MPI_Buffer_detach(&(void *){0}, &(int){0});
    /* A collective's messages are not the program's. */
    MPI_Barrier(MPI_COMM_WORLD);
}

static void counters(void)
{
    number value;
    OK(MPI_T_pvar_session_create(&session));
    MPI_T_pvar_handle sent = meter("messages_sent", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle received = meter("messages_received", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle out = meter("bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE);
    MPI_T_pvar_handle in = meter("bytes_received", MPI_T_PVAR_CLASS_AGGREGATE);
    MPI_T_pvar_handle unexpected = meter("unexpected_queue_length", MPI_T_PVAR_CLASS_LEVEL);
    MPI_T_pvar_handle posted = meter("posted_queue_length", MPI_T_PVAR_CLASS_LEVEL);
    go_round();
    CHECK_EQ(reading(sent), 0);
    OK(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    go_round();
    CHECK(reading(sent) == 4 && reading(received) == 4 && reading(out) == 40 && reading(in) == 40);
    OK(MPI_T_pvar_stop(session, sent));
    OK(MPI_T_pvar_write(session, out, &(number){1000}));
    OK(MPI_T_pvar_reset(session, in));
    OK(MPI_T_pvar_readreset(session, received, &value));
    go_round();
    CHECK(value == 4 && reading(sent) == 4 && reading(received) == 4 && reading(out) == 1040 && reading(in) == 40);
    CHECK_EQ(MPI_T_pvar_start(session, posted), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQ(MPI_T_pvar_reset(session, posted), MPI_T_ERR_PVAR_NO_WRITE);

    MPI_Request requests[3];
    MPI_Irecv(NULL, 0, MPI_INT, 0, 9, MPI_COMM_SELF, &requests[0]);
    for (int tag = 1; tag < 3; tag++)
        MPI_Isend(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF, &requests[tag]);
    MPI_Probe(0, 2, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK(reading(unexpected) == 2 && reading(posted) == 1);
    for (int tag = 1; tag < 3; tag++)
        MPI_Recv(NULL, 0, MPI_INT, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Send(NULL, 0, MPI_INT, 0, 9, MPI_COMM_SELF);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    CHECK(reading(unexpected) == 0 && reading(posted) == 0);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_T_pvar_session stale = session;
    OK(MPI_T_pvar_handle_free(session, &sent));
    CHECK_EQ(MPI_T_pvar_read(session, sent, &value), MPI_T_ERR_INVALID_HANDLE);
    OK(MPI_T_pvar_session_free(&session));
    CHECK_EQ(MPI_T_pvar_read(stale, in, &value), MPI_T_ERR_INVALID_SESSION);
}

typedef struct {
    int peer, tags, calls, freed;
    MPI_Count bytes, dropped;
} heard;

static MPI_T_cb_safety expected_safety;

static void on_event(MPI_T_event_instance event, MPI_T_event_registration registration, MPI_T_cb_safety safety, void *state)
{
    struct {
        int peer, tag;
        MPI_Count bytes;
        number communicator;
    } copy;
    MPI_Count bytes, time, now;
    heard *it = state;
    int source;
    (void)registration;
    OK(MPI_T_event_copy(event, &copy));
    OK(MPI_T_event_read(event, 2, &bytes));
    CHECK_EQ(MPI_T_event_read(event, 4, &bytes), MPI_T_ERR_INVALID_INDEX);
    OK(MPI_T_event_get_source(event, &source));
    OK(MPI_T_event_get_timestamp(event, &time));
    OK(MPI_T_source_get_timestamp(source, &now));
    CHECK(copy.peer == it->peer && copy.bytes == bytes && 0 < time && time <= now && safety == expected_safety);
    it->calls++, it->tags += copy.tag, it->bytes += bytes;
}

static void on_dropped(MPI_Count count, MPI_T_event_registration registration, int source, MPI_T_cb_safety safety, void *state)
{
    (void)registration, (void)source;
    CHECK_EQ(safety, expected_safety);
    ((heard *)state)->dropped += count;
}

static void on_freed(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *state)
{
    (void)registration;
    CHECK_EQ(safety, expected_safety);
    ((heard *)state)->freed++;
}

static MPI_T_event_registration listen_to(const char *name, MPI_T_cb_safety safety, heard *it)
{
    MPI_T_event_registration registration;
    MPI_Datatype types[9];
    MPI_Aint places[9];
    MPI_Info info;
    int index, count = 9;
    OK(MPI_T_event_get_index(name, &index));
    OK(MPI_T_event_get_info(index, NULL, NULL, NULL, types, places, &count, NULL, NULL, NULL, NULL, NULL));
    CHECK(count == 4 && types[0] == MPI_INT && types[2] == MPI_COUNT && places[2] == 8);
    OK(MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registration));
    OK(MPI_T_event_register_callback(registration, safety, MPI_INFO_NULL, it, on_event));
    OK(MPI_T_event_set_dropped_handler(registration, on_dropped));
    OK(MPI_T_event_callback_get_info(registration, safety, &info));
    OK(MPI_T_event_callback_set_info(registration, safety, info));
    OK(MPI_T_event_handle_set_info(registration, info));
    MPI_Info_free(&info);
    OK(MPI_T_event_handle_get_info(registration, &info));
    MPI_Info_free(&info);
    return registration;
}

/* With threads, a callback that is not safe for them loses its events. */
static void events(int has_threads)
{
    heard sends = {.peer = (rank + 1) % size}, receives = {.peer = (rank + size - 1) % size};
    MPI_Count ticks;
    expected_safety = has_threads ? MPI_T_CB_REQUIRE_THREAD_SAFE : MPI_T_CB_REQUIRE_NONE;
    OK(MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, NULL, &ticks, NULL, NULL));
    CHECK_EQ(ticks, 1000000000);
    MPI_T_event_registration out = listen_to("message_sent", MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE, &sends);
    MPI_T_event_registration in = listen_to("message_received", MPI_T_CB_REQUIRE_NONE, &receives);
    go_round();
    OK(MPI_T_event_handle_free(out, &sends, on_freed));
    OK(MPI_T_event_handle_free(in, &receives, on_freed));
    CHECK_EQ(MPI_T_event_handle_free(in, &receives, on_freed), MPI_T_ERR_INVALID_HANDLE);
    go_round();
    CHECK(sends.calls == 4 && sends.tags == 10 && sends.bytes == 40 && !sends.dropped && sends.freed == 1);
    CHECK(receives.bytes == (has_threads ? 0 : 40) && receives.dropped == (has_threads ? 4 : 0) && receives.freed == 1);
}

int main(int argc, char **argv)
{
    int level = argc > 1 && !strcmp(argv[1], "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, provided;
    OK(MPI_T_init_thread(level, &provided));
    CHECK_EQ(provided, level);
    settings_before_init();
    lists();
    strings_and_enumerations();
    start();
    settings_after_init();
    counters();
    events(level == MPI_THREAD_MULTIPLE);
    MPI_Finalize();
    lists();
    OK(MPI_T_finalize());
    CHECK_EQ(MPI_T_pvar_session_create(&session), MPI_T_ERR_NOT_INITIALIZED);
    return 0;
}

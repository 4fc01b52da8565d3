/* A rank that knows only docs/format.md: no HT header and no HT library.
 *
 * It is rank 1 of 2 in a mixed job. It answers each message on MPI_COMM_WORLD with the same tag
 * and every byte inverted, until one comes with tag 0. It needs a little-endian processor. */

#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { THEM, ME, RANKS };
enum { LINE = 64, OVERHEAD = 96, MY_BUDGET = 2000, MY_OPERATION = 7, LONGEST = 1 << 20 };
enum { TOKEN, ECHO, VERSIONS, FEATURES, BUDGET, SHAPE = 8 };
enum { SLEEP, WITHDRAWALS, FINALIZED };
enum { READ, GIVEN_BACK, CLAIMED };
enum { WHOLE = 1, FIRST, PIECE, ABORT, OFFER, PROBED, ACCEPT };
#define EAGER UINT32_MAX
#define HAS_FRAGMENT (1u << 30)
#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "peer.c:%d: %s\n", __LINE__, #condition), exit(1)))
#define WAIT_UNTIL(condition) while (!(condition)) usleep(20)

typedef _Atomic uint32_t word;

static unsigned char *region;
static uint32_t slots, fragment_size, fragment_count, cancel_slots;
static size_t desks, mailboxes, fragments, fragment_stride, cancels, cancel_stride;
static uint32_t their_token, their_budget, sent, received, spent;
/* The frame after which each of this rank's fragments is free. */
static uint32_t lent_until[14];
static unsigned kinds_seen;

static size_t least(size_t a, size_t b) { return a < b ? a : b; }
static size_t in_lines(size_t bytes) { return (bytes + LINE - 1) / LINE * LINE; }
static word *at(size_t offset) { return (word *)(region + offset); }

static word *hello(int a, int b) { return at(LINE * (1 + (a > b ? a * (a - 1) + b : b * b + a))); }
static word *presence(int rank) { return at(desks + rank * 3 * LINE); }
static word *cancel_words(int rank) { return at(cancels + rank * cancel_stride); }
static word *mailbox(int a, int b) { return at(mailboxes + (b * RANKS + a) * (slots + 1) * LINE); }
static word *slot(int a, int b, uint32_t frame) { return mailbox(a, b) + frame % slots * 16; }
static word *credit(int a, int b) { return mailbox(a, b) + slots * 16; }

static unsigned char *fragment(int rank, uint32_t number) {
    return region + fragments + (rank * fragment_count + number) * fragment_stride;
}

/* Returns the window size. */
static uint64_t lay_out(size_t bytes) {
    for (int step = 6;; step--) {
        slots = 4 << least(step, 3);
        fragment_size = 256 << step;
        fragment_count = 2 + 2 * step;
        cancel_slots = 16 << step;
        fragment_stride = in_lines(fragment_size) | (fragment_size >= 4096 ? LINE : 0);
        cancel_stride = in_lines(4 * cancel_slots);
        desks = LINE * (1 + RANKS * (RANKS - 1));
        mailboxes = desks + RANKS * 3 * LINE;
        fragments = mailboxes + RANKS * RANKS * (slots + 1) * LINE;
        cancels = fragments + RANKS * fragment_count * fragment_stride;
        size_t needed = cancels + RANKS * cancel_stride;
        if (needed <= bytes / 2 || step == 0)
            return (bytes - needed) / RANKS / LINE * LINE;
    }
}

static void zero(word *words, size_t count) {
    while (count--) *words++ = 0;
}

static void come_up(uint64_t window_size) {
    word *mine = hello(ME, THEM), *theirs = hello(THEM, ME);
    uint32_t token = 1, line[16] = {
        [VERSIONS] = 1 | 1 << 16, [BUDGET] = MY_BUDGET, [SHAPE] = RANKS, 0, slots, fragment_size,
        fragment_count, cancel_slots, window_size, window_size >> 32,
    };
    while (token == mine[TOKEN] || token == theirs[ECHO]) token++;
    for (int i = ECHO; i < 16; i++) mine[i] = line[i];
    mine[TOKEN] = token;
    zero(presence(ME), 3);
    zero(cancel_words(ME), cancel_slots);

    uint32_t copy[16];
    for (;; usleep(20)) {
        uint32_t found = theirs[TOKEN];
        if (found != their_token) {
            zero(mailbox(ME, THEM), (slots + 1) * 16);
            mine[ECHO] = their_token = found;
        }
        if (found == 0 || theirs[ECHO] != token) continue;
        for (int i = 0; i < 16; i++) copy[i] = theirs[i];
        if (theirs[TOKEN] == found) break;
    }
    REQUIRE((copy[VERSIONS] & 0xffff) <= 1 && copy[VERSIONS] >> 16 >= 1);
    REQUIRE(memcmp(copy + SHAPE, line + SHAPE, 32) == 0);
    their_budget = copy[BUDGET];
}

/* Sends one frame with as much of the data as fits, and returns how much that is. */
static size_t send_frame(int kind, const uint32_t *fields, size_t field_bytes, const void *data,
                         size_t length) {
    static uint32_t next_fragment;
    uint32_t head[15] = {0}, stamp = (sent & 0x7fff) | 0x8000 | kind << 16;
    memcpy(head, fields, field_bytes);
    if (field_bytes + length <= sizeof head) {
        memcpy((char *)head + field_bytes, data, length);
        stamp |= (field_bytes + length) << 24;
    } else {
        uint32_t number = next_fragment++ % fragment_count;
        WAIT_UNTIL((int32_t)(credit(THEM, ME)[READ] - lent_until[number]) >= 0);
        lent_until[number] = sent + 1;
        head[13] = number;
        head[14] = length = least(length, fragment_size);
        memcpy(fragment(ME, number), data, length);
        stamp |= field_bytes << 24 | HAS_FRAGMENT;
    }
    WAIT_UNTIL(sent - credit(THEM, ME)[READ] < slots);
    word *place = slot(ME, THEM, sent++);
    for (int i = 0; i < 15; i++) place[1 + i] = head[i];
    place[0] = stamp;
    return length;
}

struct frame {
    int kind;
    uint32_t fields[15];
    size_t length;
};

/* Takes the next frame, and copies its data to `data`. */
static struct frame receive_frame(void *data, size_t room) {
    static const size_t field_bytes[] = {0, 12, 16, 4, 4, 36, 4, 36};
    word *place = slot(THEM, ME, received);
    uint32_t stamp;
    WAIT_UNTIL(((stamp = place[0]) & 0xffff) == ((received & 0x7fff) | 0x8000));
    struct frame frame = {.kind = stamp >> 16 & 0xff};
    for (int i = 0; i < 15; i++) frame.fields[i] = place[1 + i];
    REQUIRE(frame.kind >= WHOLE && frame.kind <= ACCEPT);
    kinds_seen |= 1 << frame.kind;

    size_t head = stamp >> 24 & 0x3f, skipped = field_bytes[frame.kind];
    REQUIRE(head >= skipped && head <= (stamp & HAS_FRAGMENT ? 52 : 60));
    const void *from = (char *)frame.fields + skipped;
    frame.length = head - skipped;
    if (stamp & HAS_FRAGMENT) {
        REQUIRE(frame.fields[13] < fragment_count && frame.fields[14] <= fragment_size);
        from = fragment(THEM, frame.fields[13]);
        frame.length = frame.fields[14];
    }
    REQUIRE(frame.length <= room);
    memcpy(data, from, frame.length);
    atomic_thread_fence(memory_order_seq_cst);
    REQUIRE(hello(THEM, ME)[TOKEN] == their_token);
    credit(ME, THEM)[READ] = ++received;
    return frame;
}

/* Returns whether the offer still stands. */
static int claim(uint32_t send, uint32_t value) {
    word *claimed = credit(ME, THEM) + CLAIMED;
    *claimed = *claimed + 1;
    int counts = send < cancel_slots && presence(THEM)[WITHDRAWALS] != 0;
    if ((counts ? cancel_words(THEM)[send] : 0) == value) return 1;
    *claimed = *claimed - 1;
    return 0;
}

static void give_back(size_t length) {
    credit(ME, THEM)[GIVEN_BACK] = credit(ME, THEM)[GIVEN_BACK] + length + OVERHEAD;
}

static size_t receive_message(unsigned char *data, uint32_t *tag) {
    struct frame first = receive_frame(data, LONGEST);
    const uint32_t *fields = first.fields;
    REQUIRE(fields[0] == 0 && fields[1] == 0);
    *tag = fields[2];
    size_t done = first.length, length = first.kind == WHOLE ? done : fields[3];
    uint32_t receive = EAGER;
    if (first.kind == OFFER) {
        if (done > 0) give_back(done);
        if (!claim(fields[3], fields[4])) return receive_message(data, tag);
        REQUIRE(fields[6] == 0);
        length = fields[5];
        receive = MY_OPERATION;
        send_frame(ACCEPT, (uint32_t[9]){fields[3], receive, length, 0, length}, 36, "", 0);
    } else {
        REQUIRE(first.kind == WHOLE || first.kind == FIRST);
        give_back(length);
    }
    REQUIRE(length <= LONGEST);
    while (done < length) {
        struct frame piece = receive_frame(data + done, length - done);
        REQUIRE(piece.kind == PIECE && piece.fields[0] == receive);
        done += piece.length;
    }
    return length;
}

static void send_message(const unsigned char *data, size_t length, uint32_t tag) {
    uint32_t receive = EAGER;
    size_t done;
    if (spent + length + OVERHEAD - credit(THEM, ME)[GIVEN_BACK] <= their_budget) {
        spent += length + OVERHEAD;
        int whole = length <= fragment_size;
        done = send_frame(whole ? WHOLE : FIRST, (uint32_t[]){0, 0, tag, length}, whole ? 12 : 16,
                          data, length);
    } else {
        done = send_frame(OFFER, (uint32_t[9]){0, 0, tag, MY_OPERATION, 0, length}, 36, "", 0);
        struct frame answer;
        do answer = receive_frame(&answer, 0);
        while (answer.kind == PROBED);
        REQUIRE(answer.kind == ACCEPT && answer.fields[0] == MY_OPERATION);
        REQUIRE(answer.fields[2] <= length && answer.fields[4] == answer.fields[2]);
        receive = answer.fields[1];
        length = answer.fields[2];
    }
    while (done < length) done += send_frame(PIECE, &receive, 4, data + done, length - done);
}

static size_t number_in(const char *variable) {
    REQUIRE(getenv(variable));
    return strtoull(getenv(variable), NULL, 10);
}

int main(void) {
    REQUIRE(number_in("HT_JOB_RANKS") == RANKS && number_in("HT_JOB_FIRST_RANK") == ME);
    size_t offset = number_in("HT_JOB_OFFSET"), bytes = number_in("HT_JOB_BYTES");
    int file = open(getenv("HT_JOB_REGION"), O_RDWR);
    region = mmap(NULL, offset + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    REQUIRE(region != MAP_FAILED);
    region += offset;
    come_up(lay_out(bytes));

    static unsigned char data[LONGEST];
    for (uint32_t tag = 1; tag != 0;) {
        size_t length = receive_message(data, &tag);
        for (size_t i = 0; i < length; i++) data[i] = ~data[i];
        send_message(data, length, tag);
    }
    presence(ME)[FINALIZED] = 1;
    printf("kinds seen:");
    for (int kind = WHOLE; kind <= ACCEPT; kind++)
        if (kinds_seen >> kind & 1) printf(" %d", kind);
    printf("\n");
    return 0;
}

/* A libfabric.so.1 that stands before the real one, and makes its provider as demanding as those of
 * fast networks: local memory must be registered and bound, messages are short, queues are often
 * full, and nothing can be waited on. It ends a process that does not follow that. */
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <stdlib.h>

enum { LONGEST = 20000, INJECT_SIZE = 40, MODES = FI_MR_LOCAL | FI_MR_ENDPOINT };

#define REAL(name) ((__typeof__(&name))dlsym(dlopen(REAL_LIBFABRIC, RTLD_NOW), #name))
#define REQUIRE(condition) ((condition) ? (void)0 : (fputs("strict: " #condition "\n", stderr), abort()))

typedef struct {
    struct fid_mr mr;
    const char *start;
    size_t length;
    uint64_t access;
    int steps;
} region;

static struct fi_ops_fabric real_fabric, fabric_calls;
static struct fi_ops_domain real_domain, domain_calls;
static struct fi_ops_tagged real_tagged, tagged_calls;

static int close_region(struct fid *fid) { return free(fid), 0; }
static int bind_region(struct fid *fid, struct fid *to, uint64_t flags)
{
    REQUIRE(to->fclass == FI_CLASS_EP && flags == 0 && ((region *)fid)->steps++ == 0);
    return 0;
}
static int enable_region(struct fid *fid, int command, void *argument)
{
    REQUIRE(command == FI_ENABLE && !argument && ((region *)fid)->steps++ == 1);
    return 0;
}
static struct fi_ops region_calls = {.close = close_region, .bind = bind_region, .control = enable_region};

static int add_region(struct fid *fid, const void *start, size_t length, uint64_t access, uint64_t offset,
                      uint64_t key, uint64_t flags, struct fid_mr **made, void *context)
{
    REQUIRE(fid->fclass == FI_CLASS_DOMAIN && !offset && !flags);
    region *new = malloc(sizeof *new);
    *new = (region){{{FI_CLASS_MR, context, &region_calls}, new, key}, start, length, access, 0};
    *made = &new->mr;
    return 0;
}
static struct fi_ops_mr registration_calls = {.reg = add_region};

static int is_full(void)
{
    static unsigned calls;
    return ++calls % 5 == 0;
}

static void check(const char *start, size_t length, const region *in, uint64_t access, void *context)
{
    REQUIRE(length <= LONGEST && in && in->steps == 2 && in->access & access);
    REQUIRE(in->start <= start && start + length <= in->start + in->length);
    *(struct fi_context2 *)context = (struct fi_context2){{context, context, [7] = context}};
}

static ssize_t receive(struct fid_ep *ep, void *start, size_t length, void *in, fi_addr_t from, uint64_t tag,
                       uint64_t ignored, void *context)
{
    check(start, length, in, FI_RECV, context);
    return is_full() ? -FI_EAGAIN : real_tagged.recv(ep, start, length, NULL, from, tag, ignored, context);
}

static ssize_t send_tagged(struct fid_ep *ep, const void *start, size_t length, void *in, fi_addr_t to,
                           uint64_t tag, void *context)
{
    check(start, length, in, FI_SEND, context);
    REQUIRE(tag >> 48 == 0);
    return is_full() ? -FI_EAGAIN : real_tagged.send(ep, start, length, NULL, to, tag, context);
}

static ssize_t inject(struct fid_ep *ep, const void *start, size_t length, fi_addr_t to, uint64_t tag)
{
    REQUIRE(length <= INJECT_SIZE);
    return is_full() ? -FI_EAGAIN : real_tagged.inject(ep, start, length, to, tag);
}

/* The real provider must not take on the modes. */
static struct fi_info *as_it_was(const struct fi_info *info)
{
    struct fi_info *copy = fi_dupinfo(info);
    copy->domain_attr->mr_mode &= ~MODES;
    return copy;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context)
{
    REQUIRE(real_domain.endpoint(domain, as_it_was(info), ep, context) == 0);
    /* A provider may open connected endpoints for its own use. */
    if (info->ep_attr->type != FI_EP_RDM)
        return 0;
    tagged_calls = real_tagged = *(*ep)->tagged;
    tagged_calls.recv = receive, tagged_calls.send = send_tagged, tagged_calls.inject = inject;
    (*ep)->tagged = &tagged_calls;
    return 0;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq, void *context)
{
    return attr->wait_obj == FI_WAIT_NONE ? real_domain.cq_open(domain, attr, cq, context) : -FI_ENOSYS;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context)
{
    REQUIRE(real_fabric.domain(fabric, as_it_was(info), domain, context) == 0);
    domain_calls = real_domain = *(*domain)->ops;
    domain_calls.endpoint = open_endpoint, domain_calls.cq_open = open_queue;
    (*domain)->ops = &domain_calls, (*domain)->mr = &registration_calls;
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    REQUIRE(REAL(fi_fabric)(attr, fabric, context) == 0);
    fabric_calls = real_fabric = *(*fabric)->ops;
    fabric_calls.domain = open_domain;
    (*fabric)->ops = &fabric_calls;
    return 0;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
               const struct fi_info *hints, struct fi_info **found)
{
    REQUIRE((hints->domain_attr->mr_mode & MODES) == MODES && hints->mode & FI_CONTEXT2);
    REQUIRE(hints->ep_attr->type == FI_EP_RDM && hints->domain_attr->threading == FI_THREAD_DOMAIN);
    int code = REAL(fi_getinfo)(version, node, service, flags, hints, found);
    for (struct fi_info *info = code ? NULL : *found; info; info = info->next) {
        info->domain_attr->mr_mode |= MODES;
        info->ep_attr->max_msg_size = LONGEST;
        info->tx_attr->inject_size = INJECT_SIZE;
    }
    return code;
}

struct fi_info *fi_dupinfo(const struct fi_info *info) { return REAL(fi_dupinfo)(info); }
void fi_freeinfo(struct fi_info *info) { REAL(fi_freeinfo)(info); }
const char *fi_strerror(int code) { return REAL(fi_strerror)(code); }

/* The transport alone: connect, then send and receive frames of any length up to a fragment's. */
#include <ht_transport.h>

#include "platform.h"

static uintptr_t storage[HT_TRANSPORT_WORDS(2)];

int main(void)
{
    const HT_Platform platform = describe_core(storage, sizeof storage);
    HT_Transport *transport;
    if (HT_Open(&platform, &transport) || HT_Connect(transport, 60000000))
        return 1;

    unsigned char buffer[256] = {0};
    for (size_t length = 1; length < sizeof buffer; length++) {
        HT_Frame frame;
        buffer[length - 1] = (unsigned char)length;
        if (HT_Send(transport, 1 - platform.rank, 0, buffer, length, HT_FOREVER))
            return 1;
        buffer[length - 1] = 0;
        if (HT_Receive(transport, buffer, length, &frame, HT_FOREVER))
            return 1;
        if (frame.length != length || buffer[length - 1] != length)
            return 1;
    }
    return 0;
}

/* Starts both cores and exits: the image that the other C images are measured against. */
int main(void)
{
    return 0;
}

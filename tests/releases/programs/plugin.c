// Stripped while it is recorded, so that heddle symbolize has a watched function to name.
__attribute__((noipa)) static int discount(int price)
{
    return price / 2;
}

int haggle(int price)
{
    return discount(price) + 1;
}

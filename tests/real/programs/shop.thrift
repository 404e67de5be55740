service Shop {
    i32 price(1: i32 item)
    oneway void note(1: i32 item)
}

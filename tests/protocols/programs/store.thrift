exception Missing { 1: string key }
struct Item { 1: bool sold, 2: double price, 3: map<string, list<i64>> sales, 4: set<bool> flags }
service Store {
    list<Item> fetch(1: string key, 2: binary padding) throws (1: Missing missing)
    void crash()
    oneway void note(1: Item item)
}

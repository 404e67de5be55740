// usage: ice-client PROXY_FILE REQUESTS [quit] [--Ice.PROPERTY=VALUE...]
//
// Calls sayHello REQUESTS times, back to back, then asks the server to quit if told to.
#include "hello.h"

#include <Ice/Communicator.h>
#include <Ice/Initialize.h>
#include <chrono>
#include <fstream>
#include <iostream>

static void greet(Demo::HelloPrx &hello, long requests)
{
    std::string reply;
    auto start = std::chrono::steady_clock::now();
    for (long i = 0; i < requests; i++)
        reply = hello.sayHello("world");
    std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
    if (requests > 0)
        std::cout << reply << " (" << elapsed.count() / static_cast<double>(requests)
                  << " us/request)\n";
}

static int run(const Ice::CommunicatorHolder &ice, int argc, char **argv)
{
    bool quit = argc == 4 && std::string(argv[3]) == "quit";
    char *end = nullptr;
    long requests = argc == 3 || quit ? std::strtol(argv[2], &end, 10) : -1;
    if (requests < 0 || end == argv[2] || *end != '\0') {
        std::cerr << "usage: ice-client PROXY_FILE REQUESTS [quit] [--Ice.PROPERTY=VALUE...]\n";
        return 2;
    }
    std::string proxy;
    std::ifstream file(argv[1]);
    if (!std::getline(file, proxy) || proxy.empty()) {
        std::cerr << "ice-client: cannot read " << argv[1] << '\n';
        return 1;
    }
    // A checked cast would be a request of its own.
    auto hello = Ice::uncheckedCast<Demo::HelloPrx>(ice->stringToProxy(proxy));
    greet(*hello, requests);
    if (quit)
        hello->quit();
    return 0;
}

int main(int argc, char **argv)
{
    try {
        Ice::CommunicatorHolder ice(argc, argv);
        return run(ice, argc, argv);
    } catch (const std::exception &error) {
        std::cerr << "ice-client: " << error.what() << '\n';
        return 1;
    }
}

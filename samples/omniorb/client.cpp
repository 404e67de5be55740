// usage: hello-client REFERENCE_FILE REQUESTS [quit] [ORB OPTION...]
//
// Calls say_hello REQUESTS times, back to back, then asks the server to quit if told to.
#include "hello.hh"

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>

static void greet(Hello_ptr hello, long requests)
{
    CORBA::String_var reply;
    auto start = std::chrono::steady_clock::now();
    for (long i = 0; i < requests; i++)
        reply = hello->say_hello("world");
    std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
    if (requests > 0)
        std::cout << reply.in() << " (" << elapsed.count() / static_cast<double>(requests)
                  << " us/request)\n";
}

static int run(CORBA::ORB_ptr orb, int argc, char **argv)
{
    bool quit = argc == 4 && std::string(argv[3]) == "quit";
    char *end = nullptr;
    long requests = argc == 3 || quit ? std::strtol(argv[2], &end, 10) : -1;
    if (requests < 0 || end == argv[2] || *end != '\0') {
        std::cerr << "usage: hello-client REFERENCE_FILE REQUESTS [quit] [ORB OPTION...]\n";
        return 2;
    }
    std::string reference;
    if (!(std::ifstream(argv[1]) >> reference)) {
        std::cerr << "hello-client: cannot read " << argv[1] << '\n';
        return 1;
    }
    CORBA::Object_var object = orb->string_to_object(reference.c_str());
    Hello_var hello = Hello::_narrow(object);
    greet(hello, requests);
    if (quit)
        hello->quit();
    return 0;
}

int main(int argc, char **argv)
{
    try {
        // Otherwise a LocateRequest would go before the first call.
        const char *options[][2] = {{"verifyObjectExistsAndType", "0"}, {nullptr, nullptr}};
        CORBA::ORB_var orb = CORBA::ORB_init(argc, argv, "omniORB4", options);
        int status = run(orb, argc, argv);
        orb->destroy();
        return status;
    } catch (const CORBA::Exception &error) {
        std::cerr << "hello-client: CORBA::" << error._name() << '\n';
        return 1;
    }
}

// usage: ice-server PROXY_FILE [--Ice.PROPERTY=VALUE...]
//
// Serves Hello on a free port of 127.0.0.1 until a client asks it to quit. PROXY_FILE appears once
// it is ready.
#include "hello.h"
#include "samples/publish.h"

#include <Ice/Communicator.h>
#include <Ice/Initialize.h>
#include <Ice/ObjectAdapter.h>
#include <iostream>

class HelloI : public Demo::Hello
{
  public:
    std::string sayHello(std::string name, const Ice::Current &) override;
    void quit(const Ice::Current &current) override;
};

std::string HelloI::sayHello(std::string name, const Ice::Current &)
{
    return "Hello, " + name;
}

void HelloI::quit(const Ice::Current &current)
{
    current.adapter->getCommunicator()->shutdown();
}

int main(int argc, char **argv)
{
    try {
        Ice::CommunicatorHolder ice(argc, argv);
        if (argc != 2) {
            std::cerr << "usage: ice-server PROXY_FILE [--Ice.PROPERTY=VALUE...]\n";
            return 2;
        }
        auto adapter = ice->createObjectAdapterWithEndpoints("Hello", "tcp -h 127.0.0.1");
        auto hello = adapter->add(std::make_shared<HelloI>(), Ice::stringToIdentity("hello"));
        adapter->activate();
        if (!publish(hello->ice_toString().c_str(), argv[1])) {
            std::cerr << "ice-server: cannot write " << argv[1] << '\n';
            return 1;
        }
        ice->waitForShutdown();
        return 0;
    } catch (const std::exception &error) {
        std::cerr << "ice-server: " << error.what() << '\n';
        return 1;
    }
}

// usage: replica serve REFERENCE_FILE [ORB OPTION...]
//        replica call REFERENCE_FILE NAME REQUESTS
//
// The servant's state is a digest of the names that have greeted it, in their order, and each reply
// has it. A client prints its replies. It awaits a line of input after the first, and after the
// last.
#include "../../../samples/publish.h"
#include "hello.hh"
#include "jitter.h"

#include <fstream>
#include <iostream>
#include <mutex>
#include <string>

class Ledger : public POA_Hello
{
  public:
    char *say_hello(const char *name) override
    {
        jitter();
        const std::lock_guard<std::mutex> hold(mutex_);
        digest_ = digest_ * 1000003 + static_cast<unsigned char>(*name);
        return CORBA::string_dup(std::to_string(digest_).c_str());
    }
    void quit() override
    {
    }

  private:
    std::mutex mutex_;
    unsigned long digest_ = 0;
};

static void serve(CORBA::ORB_ptr orb, const char *path)
{
    CORBA::Object_var root = orb->resolve_initial_references("RootPOA");
    PortableServer::POA_var adapter = PortableServer::POA::_narrow(root);
    Hello_var hello = (new Ledger)->_this();
    adapter->the_POAManager()->activate();
    std::cout << getpid() << std::endl;
    publish(orb->object_to_string(hello), path);
    orb->run();
}

static void call(CORBA::ORB_ptr orb, const char *path, const char *name, int requests)
{
    std::string line;
    std::ifstream(path) >> line;
    Hello_var hello = Hello::_narrow(CORBA::Object_var(orb->string_to_object(line.c_str())));
    for (int i = 0; i < requests; i++) {
        std::cout << CORBA::String_var(hello->say_hello(name)).in() << std::endl;
        if (i == 0 || i == requests - 1)
            std::getline(std::cin, line);
    }
}

int main(int argc, char **argv)
{
    const char *options[][2] = {{"endPoint", "giop:tcp:127.0.0.1:"}, {nullptr, nullptr}};
    CORBA::ORB_var orb = CORBA::ORB_init(argc, argv, "omniORB4", options);
    if (std::string(argv[1]) == "serve")
        serve(orb, argv[2]);
    else
        call(orb, argv[2], argv[3], std::stoi(argv[4]));
    _exit(0);
}

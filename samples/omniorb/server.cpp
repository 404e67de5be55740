// usage: hello-server REFERENCE_FILE [ORB OPTION...]
//
// Serves Hello on a free port of 127.0.0.1 until a client asks it to quit. REFERENCE_FILE appears
// once it is ready. Each connection has a thread; -ORBthreadPerConnectionPolicy 0 uses a pool.
#include "hello.hh"

#include <cstdio>
#include <fstream>
#include <iostream>
#include <string>

class Hello_Impl : public POA_Hello
{
  public:
    explicit Hello_Impl(CORBA::ORB_ptr orb) : orb_(CORBA::ORB::_duplicate(orb))
    {
    }
    char *say_hello(const char *name) override;
    void quit() override;

  private:
    CORBA::ORB_var orb_;
};

char *Hello_Impl::say_hello(const char *name)
{
    return CORBA::string_dup((std::string("Hello, ") + name).c_str());
}

void Hello_Impl::quit()
{
    orb_->shutdown(false);
}

// By renaming, so that a client never reads half of it.
static bool publish(const char *reference, const std::string &path)
{
    std::string draft = path + ".part";
    std::ofstream file(draft);
    file << reference << '\n';
    file.close();
    return file && std::rename(draft.c_str(), path.c_str()) == 0;
}

static bool serve(CORBA::ORB_ptr orb, const char *path)
{
    CORBA::Object_var root = orb->resolve_initial_references("RootPOA");
    PortableServer::POA_var adapter = PortableServer::POA::_narrow(root);
    PortableServer::Servant_var<Hello_Impl> servant = new Hello_Impl(orb);
    Hello_var hello = servant->_this();
    PortableServer::POAManager_var manager = adapter->the_POAManager();
    manager->activate();

    CORBA::String_var reference = orb->object_to_string(hello);
    if (!publish(reference, path)) {
        std::cerr << "hello-server: cannot write " << path << '\n';
        return false;
    }
    orb->run();
    return true;
}

int main(int argc, char **argv)
{
    try {
        const char *options[][2] = {{"endPoint", "giop:tcp:127.0.0.1:"}, {nullptr, nullptr}};
        CORBA::ORB_var orb = CORBA::ORB_init(argc, argv, "omniORB4", options);
        if (argc != 2) {
            std::cerr << "usage: hello-server REFERENCE_FILE [ORB OPTION...]\n";
            return 2;
        }
        bool served = serve(orb, argv[1]);
        orb->destroy();
        return served ? 0 : 1;
    } catch (const CORBA::Exception &error) {
        std::cerr << "hello-server: CORBA::" << error._name() << '\n';
        return 1;
    }
}

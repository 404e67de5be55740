// usage: grpc_server PORT
//
// A synchronous gRPC server. Each of its methods /test.Echo/Say0 to Say7 has its own handler,
// Echo::say0 to say7, which sends the request's bytes back.
//
// build: g++ -O1 -std=c++17 $SRC -o $OUT -lgrpc++ -lgrpc -lgpr -labsl_synchronization
#include <grpcpp/grpcpp.h>
#include <grpcpp/support/method_handler.h>
#include <unistd.h>

using grpc::ByteBuffer;

#define HANDLER(name)                                                                     \
    __attribute__((noipa)) grpc::Status name(grpc::ServerContext *, const ByteBuffer *in, \
                                             ByteBuffer *out)                             \
    {                                                                                     \
        usleep(500);                                                                      \
        *out = *in;                                                                       \
        return grpc::Status::OK;                                                          \
    }

// Written as protoc's plugin would, but for raw bytes in place of protocol buffers.
class Echo : public grpc::Service
{
  public:
    Echo()
    {
        add("/test.Echo/Say0", &Echo::say0);
        add("/test.Echo/Say1", &Echo::say1);
        add("/test.Echo/Say2", &Echo::say2);
        add("/test.Echo/Say3", &Echo::say3);
        add("/test.Echo/Say4", &Echo::say4);
        add("/test.Echo/Say5", &Echo::say5);
        add("/test.Echo/Say6", &Echo::say6);
        add("/test.Echo/Say7", &Echo::say7);
    }

  private:
    template <typename Handler> void add(const char *name, Handler handler)
    {
        using namespace grpc::internal;
        AddMethod(new RpcServiceMethod(
            name, RpcMethod::NORMAL_RPC,
            new RpcMethodHandler<Echo, ByteBuffer, ByteBuffer>(handler, this)));
    }

    HANDLER(say0)
    HANDLER(say1)
    HANDLER(say2)
    HANDLER(say3)
    HANDLER(say4)
    HANDLER(say5)
    HANDLER(say6)
    HANDLER(say7)
};

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    Echo echo;
    grpc::ServerBuilder builder;
    builder.AddListeningPort(std::string("127.0.0.1:") + argv[1],
                             grpc::InsecureServerCredentials());
    builder.RegisterService(&echo);
    builder.BuildAndStart()->Wait();
}

// build: g++ -O0 -pthread $SRC -o $OUT -lomniDynamic4 -lomniORB4 -lomnithread
//
// usage: giop_client REFERENCE_FILE [ORB OPTION...]
// For each line of its input, makes a round of overlapping calls to samples/omniorb's server, and
// prints a line.
#include <fstream>
#include <iostream>
#include <omniORB4/CORBA.h>
#include <string>
#include <vector>

static CORBA::Request_ptr request(CORBA::Object_ptr object, const char *operation, size_t bytes)
{
    CORBA::Request_ptr made = object->_request(operation);
    made->add_in_arg() <<= std::string(bytes, 'x').c_str();
    made->set_return_type(CORBA::_tc_string);
    return made;
}

int main(int argc, char **argv)
{
    CORBA::ORB_var orb = CORBA::ORB_init(argc, argv);
    std::string reference;
    std::ifstream(argv[1]) >> reference;
    CORBA::Object_var object = orb->string_to_object(reference.c_str());
    for (std::string line; std::getline(std::cin, line); std::cout << std::endl) {
        CORBA::Request_var oneway = request(object, "say_hello", 5);
        oneway->set_return_type(CORBA::_tc_void);
        oneway->send_oneway();
        std::vector<CORBA::Request_var> calls;
        for (size_t bytes : {5, 5, 100000})
            calls.emplace_back(request(object, "say_hello", bytes));
        calls.emplace_back(request(object, "missing", 5));
        for (auto &call : calls)
            call->send_deferred();
        for (auto &call : calls)
            call->get_response();
    }
    orb->destroy();
}

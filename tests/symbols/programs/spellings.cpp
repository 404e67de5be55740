// Functions whose demangled text is hard to take apart.
#include <iosfwd>
#include <string>

namespace ns
{
template <bool> struct If {
    using type = int;
};
template <class T> struct Size {
    static const int value = 1;
};
struct A {
    using Safe = void (A::*)() const;
    operator Safe() const
    {
        return nullptr;
    }
    operator const char *() const
    {
        return "";
    }
    template <class T> operator T *() const
    {
        return nullptr;
    }
    template <class T> bool operator<(T) const
    {
        return true;
    }
    template <class T> bool operator>(T) const
    {
        return true;
    }
    template <class T> A &operator>>(T)
    {
        return *this;
    }
    template <class T> A &operator*(T)
    {
        return *this;
    }
    template <class T> bool operator&&(T)
    {
        return true;
    }
    template <class T> int operator()(T) &&
    {
        return [] { return 1; }();
    }
    template <class T> int operator[](T) const &
    {
        return [](auto) { return 1; }(1);
    }
    template <class T> static void *operator new(unsigned long size, T)
    {
        return ::operator new(size);
    }
    A *operator->()
    {
        return [this] { return this; }();
    }
    std::string name() const
    {
        return [](std::ostream *) { return std::string(); }(nullptr);
    }
    int preset(int value = [] { return 1; }())
    {
        return value;
    }
};
template <class T> void (*handler(T))(long)
{
    return nullptr;
}
template <class T> void (A::*method(T))() const
{
    return nullptr;
}
template <class T> int (&table(T))[3]
{
    static int all[3];
    return all;
}
template <class T> typename If<(Size<T>::value < 3)>::type less(T)
{
    return 0;
}
template <class T> typename If<(sizeof(T) > 3)>::type more(T)
{
    return 0;
}
template <class T> auto sum(T a) -> decltype(a + a)
{
    return a;
}
template <class T> const char *const *pointer(T)
{
    return nullptr;
}
template <class T> int pass(T)
{
    return 0;
}
template <auto> int constant()
{
    return 0;
}
template <char...> int operator""_x()
{
    return 0;
}
} // namespace ns

int main()
{
    using namespace ns;
    A a;
    A::Safe safe = a;
    const char *text = a;
    long *number = a;
    a<1, a> 1, a >> 1, a * 1, a && 1, A()(1), a[1], new (1) A, a->name(), a.preset();
    handler(1), method(1), table(1), less(1), more(1), sum(1), pointer(1), 1_x;
    pass(&A::name), pass(handler<int>), pass(&table(1)), pass([](int) {}), pass((std::istream *)0);
    constant < &A::operator->>(), constant < &A::operator><int> >(), constant<'a'>();
    return safe || text || number;
}

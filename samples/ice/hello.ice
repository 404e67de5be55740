module Demo
{
    interface Hello
    {
        string sayHello(string name);
        void quit();
    }
}

# usage: source java [GRAPH]
# Keep the stacks that run Java code, and hide the JVM and the JDK's private classes.
local JAVA

# The compilers' and the collector's threads have none of these.
put JavaCalls::* ${1:-G} JAVA
put ::[generated] ${1:-G} JAVA
put ::[interpreted] ${1:-G} JAVA
put *.* ${1:-G} JAVA
keepStacks JAVA ${1:-G}

absPatern @libjvm ${1:-G}
absPatern @libjli ${1:-G}
absPatern @libjava ${1:-G}
absPatern @libnio ${1:-G}
absPatern @libnet ${1:-G}
absPatern ::[generated] ${1:-G}
absPatern ::[interpreted] ${1:-G}
absPatern sun.nio.* ${1:-G}
absPatern jdk.internal.* ${1:-G}
absPatern java.lang.invoke.* ${1:-G}
absPatern java.lang.reflect.* ${1:-G}
absPatern *$Lambda* ${1:-G}

#include "collector/protocols/redis_words.h"

#include "collector/protocols/keywords.h"

/* clang-format off */
static const char *const ORDINARY_COMMANDS[] = {
    "ACL", "APPEND", "ASKING", "BGREWRITEAOF", "BGSAVE", "BITCOUNT", "BITFIELD", "BITFIELD_RO",
    "BITOP", "BITPOS", "BLMOVE", "BLMPOP", "BLPOP", "BRPOP", "BRPOPLPUSH", "BZMPOP", "BZPOPMAX",
    "BZPOPMIN", "CLUSTER", "COMMAND", "COMMANDLOG", "CONFIG", "COPY", "DBSIZE", "DEBUG", "DECR",
    "DECRBY", "DEL", "DISCARD", "DUMP", "ECHO", "EVAL", "EVALSHA", "EVALSHA_RO", "EVAL_RO", "EXEC",
    "EXISTS", "EXPIRE", "EXPIREAT", "EXPIRETIME", "FAILOVER", "FCALL", "FCALL_RO", "FLUSHALL",
    "FLUSHDB", "FUNCTION", "GEOADD", "GEODIST", "GEOHASH", "GEOPOS", "GEORADIUS",
    "GEORADIUSBYMEMBER", "GEORADIUSBYMEMBER_RO", "GEORADIUS_RO", "GEOSEARCH", "GEOSEARCHSTORE",
    "GET", "GETBIT", "GETDEL", "GETEX", "GETRANGE", "GETSET", "HDEL", "HEXISTS", "HEXPIRE",
    "HEXPIREAT", "HEXPIRETIME", "HGET", "HGETALL", "HGETDEL", "HGETEX", "HINCRBY", "HINCRBYFLOAT",
    "HKEYS", "HLEN", "HMGET", "HMSET", "HPERSIST", "HPEXPIRE", "HPEXPIREAT", "HPEXPIRETIME",
    "HPTTL", "HRANDFIELD", "HSCAN", "HSET", "HSETEX", "HSETNX", "HSTRLEN", "HTTL", "HVALS", "INCR",
    "INCRBY", "INCRBYFLOAT", "INFO", "KEYS", "LASTSAVE", "LATENCY", "LCS", "LINDEX", "LINSERT",
    "LLEN", "LMOVE", "LMPOP", "LOLWUT", "LPOP", "LPOS", "LPUSH", "LPUSHX", "LRANGE", "LREM", "LSET",
    "LTRIM", "MEMORY", "MGET", "MIGRATE", "MODULE", "MONITOR", "MOVE", "MSET", "MSETNX", "MULTI", "OBJECT",
    "PERSIST", "PEXPIRE", "PEXPIREAT", "PEXPIRETIME", "PFADD", "PFCOUNT", "PFDEBUG", "PFMERGE",
    "PFSELFTEST", "PSETEX", "PTTL", "PUBSUB", "RANDOMKEY", "READONLY", "READWRITE", "RENAME",
    "RENAMENX", "REPLICAOF", "RESTORE", "RESTORE-ASKING", "ROLE", "RPOP", "RPOPLPUSH", "RPUSH",
    "RPUSHX", "SADD", "SAVE", "SCAN", "SCARD", "SCRIPT", "SDIFF", "SDIFFSTORE", "SELECT",
    "SENTINEL", "SET", "SETBIT", "SETEX", "SETNX", "SETRANGE", "SHUTDOWN", "SINTER", "SINTERCARD",
    "SINTERSTORE", "SISMEMBER", "SLAVEOF", "SLOWLOG", "SMEMBERS", "SMISMEMBER", "SMOVE", "SORT",
    "SORT_RO", "SPOP", "SRANDMEMBER", "SREM", "SSCAN", "STRLEN", "SUBSTR", "SUNION", "SUNIONSTORE",
    "SWAPDB", "TIME", "TOUCH", "TTL", "TYPE", "UNLINK", "UNWATCH", "VADD", "VCARD", "VDIM", "VEMB",
    "VGETATTR", "VINFO", "VISMEMBER", "VLINKS", "VRANDMEMBER", "VREM", "VSETATTR", "VSIM", "WAIT",
    "WAITAOF", "WATCH", "XACK", "XACKDEL", "XADD", "XAUTOCLAIM", "XCLAIM", "XDEL", "XDELEX",
    "XGROUP", "XINFO", "XLEN", "XPENDING", "XRANGE", "XREAD", "XREADGROUP", "XREVRANGE", "XSETID",
    "XTRIM", "ZADD", "ZCARD", "ZCOUNT", "ZDIFF", "ZDIFFSTORE", "ZINCRBY", "ZINTER", "ZINTERCARD",
    "ZINTERSTORE", "ZLEXCOUNT", "ZMPOP", "ZMSCORE", "ZPOPMAX", "ZPOPMIN", "ZRANDMEMBER", "ZRANGE",
    "ZRANGEBYLEX", "ZRANGEBYSCORE", "ZRANGESTORE", "ZRANK", "ZREM", "ZREMRANGEBYLEX",
    "ZREMRANGEBYRANK", "ZREMRANGEBYSCORE", "ZREVRANGE", "ZREVRANGEBYLEX", "ZREVRANGEBYSCORE",
    "ZREVRANK", "ZSCAN", "ZSCORE", "ZUNION", "ZUNIONSTORE",
};

/* What comes before the dot in the commands of well-known modules. */
static const char *const MODULES[] = {
    "AI", "BF", "CF", "CL", "CMS", "FT", "GRAPH", "JSON", "RG", "TDIGEST", "TOPK", "TS",
};

static const char *const ERROR_CODES[] = {
    "ASK", "BUSY", "BUSYGROUP", "BUSYKEY", "CLUSTERDOWN", "CROSSSLOT", "DENIED", "EXECABORT",
    "INPROG", "INVALIDOBJ", "IOERR", "LOADING", "MASTERDOWN", "MISCONF", "MOVED", "NOAUTH",
    "NOGOODSLAVE", "NOGROUP", "NOMASTERLINK", "NOPERM", "NOPROTO", "NOQUORUM", "NOREPLICAS",
    "NOSCRIPT", "NOTBUSY", "OOM", "READONLY", "REDIRECT", "TRYAGAIN", "UNBLOCKED", "UNKILLABLE",
    "WRONGPASS", "WRONGTYPE",
};
/* clang-format on */

static const struct {
    const char *name;
    RedisCommand command;
} SPECIAL_COMMANDS[] = {
    {"PING", REDIS_PING},
    {"PUBLISH", REDIS_PUBLISH},
    {"SPUBLISH", REDIS_PUBLISH},
    {"AUTH", REDIS_HANDSHAKE},
    {"HELLO", REDIS_HANDSHAKE},
    {"QUIT", REDIS_HANDSHAKE},
    {"CLIENT", REDIS_CLIENT},
    {"REPLCONF", REDIS_REPLCONF},
    {"RESET", REDIS_RESET},
    {"SYNC", REDIS_SYNC},
    {"PSYNC", REDIS_SYNC},
    {"SUBSCRIBE", REDIS_SUBSCRIPTION},
    {"UNSUBSCRIBE", REDIS_SUBSCRIPTION},
    {"PSUBSCRIBE", REDIS_SUBSCRIPTION},
    {"PUNSUBSCRIBE", REDIS_SUBSCRIPTION},
    {"SSUBSCRIBE", REDIS_SUBSCRIPTION},
    {"SUNSUBSCRIBE", REDIS_SUBSCRIPTION},
};

static bool is_module_command(Word word)
{
    const char *dot = word.size <= MAX_REDIS_COMMAND_BYTES ? memchr(word.at, '.', word.size) : NULL;
    if (!dot)
        return false;
    const Word module = {word.at, (size_t)(dot - word.at)};
    for (size_t i = module.size + 1; i < word.size; i++)
        if (!g_ascii_isalpha(word.at[i]) && word.at[i] != '_')
            return false;
    return keyword_find(module, MODULES, G_N_ELEMENTS(MODULES)) >= 0;
}

RedisCommand redis_command(Word word, Word *name, char buffer[MAX_REDIS_COMMAND_BYTES + 1])
{
    const int place = keyword_find(word, ORDINARY_COMMANDS, G_N_ELEMENTS(ORDINARY_COMMANDS));
    if (place >= 0) {
        *name = (Word){ORDINARY_COMMANDS[place], word.size};
        return REDIS_ORDINARY;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(SPECIAL_COMMANDS); i++)
        if (keyword_is(word, SPECIAL_COMMANDS[i].name)) {
            *name = (Word){SPECIAL_COMMANDS[i].name, word.size};
            return SPECIAL_COMMANDS[i].command;
        }
    *name = (Word){buffer, is_module_command(word) ? word.size : 0};
    for (size_t i = 0; i < name->size; i++)
        buffer[i] = g_ascii_toupper(word.at[i]);
    buffer[name->size] = '\0';
    return name->size ? REDIS_ORDINARY : REDIS_UNKNOWN;
}

const char *redis_error_code(Word text)
{
    const int place = keyword_find(take_word(&text), ERROR_CODES, G_N_ELEMENTS(ERROR_CODES));
    return place >= 0 ? ERROR_CODES[place] : "ERR";
}

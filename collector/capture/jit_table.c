#include "collector/capture/jit_table.h"

#include "collector/os/procfs.h"
#include "collector/runtimes/hotspot.h"

#include <elf.h>
#include <unistd.h>

enum { REVIEW_EVERY_US = 100000 };

struct JitTable {
    Recording *recording;
    RuntimeSites *sites;
    JitImageFunc *forget;
    void *context;
    GPtrArray *images; /* only the reviewer removes any */
    GThread *reviewer; /* NULL until there is an image */
    GCond changed;
    uint64_t reviews, rounds_begun, rounds_ended, rounds_wanted;
    bool stops;
};

static void free_image(void *data)
{
    JitImage *image = data;
    g_clear_pointer(&image->process, jit_process_free);
    g_hash_table_unref(image->numbers);
    g_free(image);
}

JitTable *jit_table_new(Recording *recording, RuntimeSites *sites, JitImageFunc *forget,
                        void *context)
{
    JitTable *table = g_new(JitTable, 1);
    *table = (JitTable){recording, sites, forget, context,
                        .images = g_ptr_array_new_with_free_func(free_image)};
    g_cond_init(&table->changed);
    return table;
}

/* Lets go of the lock while it reads. An image that nothing holds gets one last review. */
static void review_images(JitTable *table, GMutex *lock)
{
    for (guint i = table->images->len; i-- > 0;) {
        JitImage *image = table->images->pdata[i];
        const bool was_unheld = image->holds == 0;
        g_mutex_unlock(lock);
        if (image->process)
            jit_process_review(image->process, &table->reviews);
        g_mutex_lock(lock);
        if (!was_unheld || image->holds > 0)
            continue;
        if (image->process)
            jit_process_advise(image->process);
        table->forget(image, table->context);
        g_ptr_array_remove_index(table->images, i);
    }
}

static void *keep_reviewing(void *data)
{
    JitTable *table = data;
    GMutex *lock = &table->recording->lock.mutex;
    RECORDING_LOCKED(table->recording);
    while (!table->stops) {
        table->rounds_begun++;
        review_images(table, lock);
        table->rounds_ended++;
        g_cond_broadcast(&table->changed);
        if (!table->stops && table->rounds_wanted <= table->rounds_ended)
            g_cond_wait_until(&table->changed, lock, g_get_monotonic_time() + REVIEW_EVERY_US);
    }
    return NULL;
}

static void stop_reviewer(JitTable *table)
{
    RECORDING_LOCKED(table->recording);
    table->stops = true;
    g_cond_broadcast(&table->changed);
}

void jit_table_free(JitTable *table)
{
    stop_reviewer(table);
    if (table->reviewer)
        g_thread_join(table->reviewer);
    g_ptr_array_unref(table->images);
    g_cond_clear(&table->changed);
    g_free(table);
}

/* Without its flag the JVM keeps data in the frame pointer, or leaves the caller's there. */
static JitImage *add_image(JitTable *table, pid_t pid, uint64_t identity, JitRuntime *runtime)
{
    JitImage *image = g_new(JitImage, 1);
    *image = (JitImage){pid, identity, .numbers = g_hash_table_new(NULL, NULL)};
    if (runtime->runtime == RUNTIME_V8 ||
        hotspot_flag_is_set(runtime->module, runtime->bias, pid, "PreserveFramePointer"))
        image->process = jit_process_new(table->recording, table->sites, pid, runtime->runtime,
                                         g_steal_fd(&runtime->dump));
    else
        recording_note(table->recording, NOTE_REMARK,
                       "to see Java methods, start java with -XX:+PreserveFramePointer");
    g_ptr_array_add(table->images, image);
    if (!table->reviewer)
        table->reviewer = g_thread_new("heddle-jit", keep_reviewing, table);
    return image;
}

JitImage *jit_table_hold(JitTable *table, pid_t tid, const JitRuntime *runtime)
{
    g_autofree char *status = procfs_read("%d/status", tid);
    const pid_t pid = status ? (pid_t)procfs_field(status, "Tgid") : tid;
    const uint64_t identity = procfs_auxiliary_value(tid, AT_RANDOM);
    JitImage *image = NULL;
    for (guint i = table->images->len; !image && i-- > 0;) {
        JitImage *known = table->images->pdata[i];
        image = known->pid == pid && (!identity || known->image == identity) ? known : NULL;
    }
    JitRuntime own = *runtime;
    if (!image && identity)
        image = add_image(table, pid, identity, &own);
    if (own.dump >= 0)
        close(own.dump);
    if (image)
        image->holds++;
    return image;
}

uint64_t jit_table_reviews(const JitTable *table)
{
    return table->reviews;
}

void jit_table_restart(JitTable *table)
{
    for (guint i = 0; i < table->images->len; i++)
        if (((JitImage *)table->images->pdata[i])->process)
            jit_process_restart(((JitImage *)table->images->pdata[i])->process);
}

void jit_table_catch_up(JitTable *table)
{
    RECORDING_LOCKED(table->recording);
    const uint64_t wanted = table->rounds_wanted = table->rounds_begun + 1;
    g_cond_broadcast(&table->changed);
    while (table->reviewer && table->rounds_ended < wanted)
        g_cond_wait(&table->changed, &table->recording->lock.mutex);
    for (guint i = 0; i < table->images->len; i++)
        if (((JitImage *)table->images->pdata[i])->process)
            jit_process_advise(((JitImage *)table->images->pdata[i])->process);
}

/* One lookup of a user's name at a time, which may outlast whoever asked. */
#include "daemon/jobs/user_name.h"

#include "base/alloc.h"
#include "daemon/thread.h"

#include <pwd.h>

static struct {
	pthread_mutex_t lock;
	pthread_cond_t answered;
	enum {
		LOOKUP_IDLE,
		LOOKUP_OPEN,
		LOOKUP_ANSWERED
	} state;
	uid_t uid; /* constant while it is open */
	char *name;
} lookup = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };

static void *look_up(void *unused)
{
	struct passwd entry, *found = NULL;
	char buffer[4096];

	getpwuid_r(lookup.uid, &entry, buffer, sizeof(buffer), &found);
	pthread_mutex_lock(&lookup.lock);
	string_replace(&lookup.name, found ? xstrdup(found->pw_name) : NULL);
	lookup.state = LOOKUP_ANSWERED;
	pthread_cond_signal(&lookup.answered);
	pthread_mutex_unlock(&lookup.lock);
	return NULL;
}

static bool has_answer(uid_t uid)
{
	return lookup.state == LOOKUP_ANSWERED && lookup.uid == uid;
}

bool user_name_find(uid_t uid, int64_t deadline_ns, char **name)
{
	pthread_mutex_lock(&lookup.lock);
	if (lookup.state != LOOKUP_OPEN && !has_answer(uid) && thread_now() < deadline_ns) {
		lookup.state = LOOKUP_OPEN;
		lookup.uid = uid;
		pthread_detach(thread_start("user name", look_up, NULL));
		while (!has_answer(uid) && thread_wait(&lookup.answered, &lookup.lock, deadline_ns))
			continue;
	}
	bool answered = has_answer(uid);

	if (answered) {
		*name = xstrdup(lookup.name);
		lookup.state = LOOKUP_IDLE;
	}
	pthread_mutex_unlock(&lookup.lock);
	return answered;
}

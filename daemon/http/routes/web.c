/* The dashboard's files. They hold nothing about the node, so they need no token. */
#include "base/embedded.h"
#include "daemon/http/reply.h"
#include "daemon/http/routes/table.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PLOTTER "dygraph.min.js"
#define PLOTTER_PATH "/usr/share/javascript/dygraphs/" PLOTTER

#define POLICY                                                                                     \
	"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                \
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "        \
	"require-trusted-types-for 'script'; trusted-types default"

static const char *type_of(const char *name)
{
	static const char *const types[][2] = {
		{ ".html", "text/html; charset=utf-8" },
		{ ".css", "text/css; charset=utf-8" },
		{ ".js", "text/javascript; charset=utf-8" },
		{ ".svg", "image/svg+xml" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (strcmp(strrchr(name, '.'), types[i][0]) == 0)
			return types[i][1];
	return TYPE_TEXT;
}

/* Nothing is copied, so the text costs only clean pages of the program's file. */
static struct MHD_Response *from_text(const char *text)
{
	return MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_PERSISTENT);
}

/* Without dygraphs the page gets a script that does nothing, and shows tables. */
static struct MHD_Response *from_plotter(void)
{
	int fd = open(PLOTTER_PATH, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat file;

	if (fd >= 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode))
		return MHD_create_response_from_fd((size_t)file.st_size, fd);
	if (fd >= 0)
		close(fd);
	return from_text("/* hwtallyd cannot read " PLOTTER_PATH " */\n");
}

int route_web(struct request *request, struct error *err)
{
	const char *name = *request->segment ? request->segment : "index.html";
	const struct embedded_file *file = embedded_web;

	while (file->name && strcmp(file->name, name) != 0)
		file++;
	if (!file->name && strcmp(name, PLOTTER) != 0)
		return error_say(err, -ENOENT, "the dashboard has no file '%.80s'", name);

	struct MHD_Response *response = file->name ? from_text(file->text) : from_plotter();

	if (!response)
		abort(); /* out of memory */
	reply_add_headers(response, type_of(name));
	MHD_add_response_header(response, "Content-Security-Policy", POLICY);
	MHD_add_response_header(response, "Referrer-Policy", "no-referrer");
	return reply_send(request, MHD_HTTP_OK, response);
}

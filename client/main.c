/* hwtally: runs one verb. It never calls setlocale(), so no output depends on the locale. */
#include "base/log.h"
#include "client/verb.h"

static int print_help_or_version(const struct args *args, struct error *err)
{
	struct text out = { 0 };

	if (!args_value(args, &option_help))
		text_add(&out, PACKAGE_STRING "\n");
	else if (args->verb)
		help_add_verb(&out, args->verb);
	else
		help_add_overview(&out, verbs);
	return output_finish(&out, err);
}

int main(int argc, char **argv)
{
	struct error err = { 0 };
	struct args args;
	int status = args_parse(&args, verbs, argc, argv, &err);

	if (status == 0 && (args_value(&args, &option_help) || args_value(&args, &option_version)))
		status = print_help_or_version(&args, &err);
	else if (status == 0)
		status = args.verb->run(&args, &err);
	args_free(&args);
	if (status >= 0)
		return status;
	log_error("%s", err.text);
	return status == -EINVAL && err.code ? EXIT_USAGE : EXIT_FAILURE;
}

/* Parses a query to the history. */
#include "store/query/history_request.h"

static bool given(const char *word)
{
	return word && *word;
}

static int blame(struct error *err, const char *name, const char *code)
{
	error_prefix(err, "%s", name);
	err->code = code;
	return -EINVAL;
}

static int parse_range(struct history_request *request, const struct history_words *words,
		       int64_t now_ns, enum timestamp_zone zone, struct error *err)
{
	request->to_ns = now_ns;
	request->from_given = given(words->from);
	if (given(words->to) &&
	    timestamp_parse_end(words->to, words->from, now_ns, zone, &request->to_ns, err) < 0)
		return blame(err, "to", "bad_time");
	request->from_ns = request->to_ns > HOUR_NS ? request->to_ns - HOUR_NS : 0;
	if (given(words->from) &&
	    timestamp_parse(words->from, now_ns, zone, &request->from_ns, err) < 0)
		return blame(err, "from", "bad_time");
	if (request->from_ns > request->to_ns)
		return error_mistake(err, "bad_range", "from (%s) is after to (%s)",
				     timestamp_format(request->from_ns).text,
				     timestamp_format(request->to_ns).text);
	return 0;
}

static int parse_step(struct history_request *request, const struct history_words *words,
		      struct error *err)
{
	if (given(words->total) && parse_bool(words->total, &request->total, err) < 0)
		return blame(err, "total", "bad_value");
	if (!given(words->step))
		return 0;
	if (parse_duration_within(words->step, MS_NS, DURATION_MAX_NS, &request->step_ns, err) < 0)
		return blame(err, "step", "bad_step");
	if (request->step_ns % US_NS)
		return error_mistake(err, "bad_step",
				     "step: '%.80s' is not a whole number of microseconds",
				     words->step);
	if (request->total)
		return error_mistake(err, "bad_step",
				     "a total covers the whole range, so it cannot have a step");
	return 0;
}

static int parse_statistic(struct history_request *request, const char *word, struct error *err)
{
	int choice = given(word) ? parse_choice(word, statistic_names, N_STATISTICS, err) : 0;

	if (choice < 0)
		return blame(err, "stat", "bad_value");
	request->statistic = (enum statistic)choice;
	if (request->statistic != STATISTIC_MEAN && request->query.of_jobs)
		return error_mistake(err, "bad_value",
				     "stat: no %s is kept for a job; ask for the node, or see the "
				     "peak memory in the job's report",
				     word);
	return 0;
}

int history_request_parse(struct history_request *request, const struct history_words *words,
			  int64_t now_ns, enum timestamp_zone zone, struct error *err)
{
	*request = (struct history_request){ 0 };
	int status = query_parse(&request->query, words->metrics, words->by, words->scope, err);

	if (status == 0)
		status = parse_range(request, words, now_ns, zone, err);
	if (status == 0)
		status = parse_step(request, words, err);
	if (status == 0)
		status = parse_statistic(request, words->stat, err);
	return status;
}

void history_request_free(struct history_request *request)
{
	query_free(&request->query);
}

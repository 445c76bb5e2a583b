// SPDX-License-Identifier: LGPL-2.1-or-later
#include "libutil/times.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "libutil/text.h"

#define MAX_TYPED_BYTES 80
#define MAX_NS ((uint64_t)INT64_MAX)

/* A word is a unit if it is a start of the name or of the short name. "m" finds minutes first. */
static const struct {
	const char *name, *short_name;
	uint64_t ns;
} units[] = {
	{ "weeks", "wks", 7 * OP_NS_PER_DAY },	   { "days", "d", OP_NS_PER_DAY },
	{ "hours", "hrs", OP_NS_PER_HOUR },	   { "minutes", "mins", OP_NS_PER_MINUTE },
	{ "seconds", "secs", OP_NS_PER_S },	   { "milliseconds", "msecs", OP_NS_PER_MS },
	{ "microseconds", "usecs", OP_NS_PER_US }, { "nanoseconds", "nsecs", 1 },
	{ "\xc2\xb5s", "us", OP_NS_PER_US },
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* Steps over @word, in any letter case, and the spaces after it. */
static bool take_word(const char **at, const char *word)
{
	if (strncasecmp(*at, word, strlen(word)) != 0)
		return false;
	*at += strlen(word);
	*at += strspn(*at, " ");
	return true;
}

static bool take_integer(const char **at, size_t min_digits, size_t max_digits, uint64_t *ret)
{
	size_t n_digits = 0;

	for (*ret = 0; n_digits < max_digits && is_digit(**at); n_digits++)
		*ret = *ret * 10 + (uint64_t)(*(*at)++ - '0');
	return n_digits >= min_digits;
}

/* The digits after a decimal point, if there is one, as that share of @unit_ns. */
static uint64_t take_fraction(const char **at, uint64_t unit_ns)
{
	uint64_t ns = 0;

	if ((**at != '.' && **at != ',') || !is_digit((*at)[1]))
		return 0;
	for (++*at; is_digit(**at); ++*at) {
		unit_ns /= 10;
		ns += unit_ns * (uint64_t)(**at - '0');
	}
	return ns;
}

/* 0 if the next word is none. */
static uint64_t take_unit(const char **at)
{
	size_t len = strcspn(*at, " 0123456789");

	for (size_t i = 0; len && i < OP_COUNT(units); i++) {
		if (!strncasecmp(*at, units[i].name, len) ||
		    !strncasecmp(*at, units[i].short_name, len)) {
			*at += len + strspn(*at + len, " ");
			return units[i].ns;
		}
	}
	return 0;
}

static bool take_amount(const char **at, bool needs_unit, uint64_t *ret_ns)
{
	const char *fraction;
	uint64_t whole, unit_ns;

	if (!take_integer(at, 1, 18, &whole))
		return false;
	fraction = *at;
	take_fraction(at, 0);
	*at += strspn(*at, " ");
	unit_ns = take_unit(at) ?: needs_unit ? 0 : OP_NS_PER_S;
	if (!unit_ns || whole >= MAX_NS / unit_ns)
		return false;
	*ret_ns = whole * unit_ns + take_fraction(&fraction, unit_ns);
	return true;
}

static bool take_duration(const char **at, bool needs_unit, uint64_t *ret_ns)
{
	if (!take_amount(at, needs_unit, ret_ns))
		return false;
	for (uint64_t more_ns; is_digit(**at); *ret_ns += more_ns)
		if (!take_amount(at, true, &more_ns) || *ret_ns + more_ns > MAX_NS)
			return false;
	return true;
}

/* What is too long to be right becomes "". */
static const char *tidy(const char *text, char room[static MAX_TYPED_BYTES])
{
	return op_copy_text(room, MAX_TYPED_BYTES, text) ? op_trim(op_unquote(room)) : "";
}

bool op_parse_duration(const char *what, const char *text, uint64_t *ret_ns, struct op_error *err)
{
	char room[MAX_TYPED_BYTES];
	const char *at = tidy(text, room);

	return (take_duration(&at, at[strspn(at, "0.")], ret_ns) && !*at) ||
	       op_fail(err, OP_ERR_INVALID,
		       "%s must be a time with a unit, such as 250us, 10ms or 1.5s, not \"%.200s\"",
		       what, text);
}

bool op_parse_interval(const char *what, const char *text, uint64_t *ret_ns, struct op_error *err)
{
	char room[MAX_TYPED_BYTES];
	const char *at = tidy(text, room);

	return (take_duration(&at, false, ret_ns) && !*at) ||
	       op_fail(err, OP_ERR_INVALID,
		       "%s must be a duration such as 60s, 10m, 1h30m or 7d, not \"%.200s\"", what,
		       text);
}

/* A date and time as typed. */
struct civil {
	struct tm tm;
	uint64_t fraction_ns;
	bool has_zone;
	long zone_s;
};

static bool take_field(const char **at, size_t min_digits, int max, int *ret)
{
	uint64_t value;

	if (!take_integer(at, min_digits, 2, &value) || value > (uint64_t)max)
		return false;
	*ret = (int)value;
	return true;
}

static bool take_date(const char **at, struct tm *tm)
{
	struct tm normal;
	uint64_t year;
	bool has_dashes;

	if (!take_integer(at, 4, 4, &year))
		return false;
	has_dashes = take_word(at, "-");
	if (!take_field(at, 2 - has_dashes, 12, &tm->tm_mon) || take_word(at, "-") != has_dashes ||
	    !take_field(at, 2 - has_dashes, 31, &tm->tm_mday))
		return false;
	tm->tm_year = (int)year - 1900;
	tm->tm_mon--;
	normal = *tm;
	timegm(&normal);
	return normal.tm_mon == tm->tm_mon;
}

static bool take_zone(const char **at, struct civil *civil)
{
	int hours, minutes = 0, sign;

	*at += strspn(*at, " ");
	civil->has_zone = **at;
	if (!**at || take_word(at, "Z") || take_word(at, "UTC"))
		return true;
	sign = take_word(at, "+") ? 1 : -take_word(at, "-");
	if (!sign || !take_field(at, 2, 23, &hours) ||
	    ((take_word(at, ":") || **at) && !take_field(at, 2, 59, &minutes)))
		return false;
	civil->zone_s = sign * (hours * 3600L + minutes * 60L);
	return true;
}

/* After a date, ISO 8601 allows 031200 and a bare hour. */
static bool take_time(const char **at, bool needs_colon, struct civil *civil)
{
	struct tm *tm = &civil->tm;

	if (!take_field(at, 1, 24, &tm->tm_hour) || (needs_colon && **at != ':'))
		return false;
	if ((take_word(at, ":") || is_digit(**at)) && !take_field(at, 2, 59, &tm->tm_min))
		return false;
	if (take_word(at, ":") || is_digit(**at)) {
		if (!take_field(at, 2, 60, &tm->tm_sec))
			return false;
		civil->fraction_ns = take_fraction(at, OP_NS_PER_S);
	}
	return (tm->tm_hour < 24 || !(tm->tm_min + tm->tm_sec)) && take_zone(at, civil);
}

static uint64_t moment_of(struct civil civil)
{
	time_t seconds;

	civil.tm.tm_isdst = -1;
	seconds = civil.has_zone ? timegm(&civil.tm) - civil.zone_s : mktime(&civil.tm);
	if (seconds < 0)
		return 0;
	return OP_MIN((uint64_t)seconds, MAX_NS / OP_NS_PER_S - 1) * OP_NS_PER_S +
	       civil.fraction_ns;
}

static void set_date(struct civil *civil, uint64_t ns)
{
	time_t seconds = (time_t)(ns / OP_NS_PER_S) + civil->zone_s;
	struct tm day = { 0 };

	(civil->has_zone ? gmtime_r : localtime_r)(&seconds, &day);
	civil->tm.tm_year = day.tm_year;
	civil->tm.tm_mon = day.tm_mon;
	civil->tm.tm_mday = day.tm_mday;
}

static bool read_time_of_day(const char *at, uint64_t day_end_ns, uint64_t *ret_ns)
{
	struct civil civil = { 0 };

	if (!take_time(&at, true, &civil) || *at)
		return false;
	set_date(&civil, day_end_ns);
	civil.tm.tm_mday -= moment_of(civil) > day_end_ns;
	*ret_ns = moment_of(civil);
	return true;
}

static bool read_date(const char *at, uint64_t now_ns, uint64_t *ret_ns)
{
	const bool is_yesterday = take_word(&at, "yesterday");
	struct civil civil = { 0 };

	if (is_yesterday || take_word(&at, "today"))
		set_date(&civil, now_ns);
	else if (!take_date(&at, &civil.tm))
		return false;
	civil.tm.tm_mday -= is_yesterday;
	at += strspn(at, " Tt_");
	if (*at && (!take_time(&at, false, &civil) || *at))
		return false;
	*ret_ns = moment_of(civil);
	return true;
}

/* A bare number could be an hour, a year or a count of seconds, so it is none of them. */
static bool read_ago(const char *at, uint64_t now_ns, uint64_t *ret_ns)
{
	uint64_t ago_ns = 0;

	take_word(&at, "-");
	if (!take_word(&at, "now") && !take_duration(&at, true, &ago_ns))
		return false;
	take_word(&at, "ago");
	*ret_ns = now_ns - OP_MIN(now_ns, ago_ns);
	return !*at;
}

bool op_parse_moment(const char *what, const char *text, uint64_t now_ns, uint64_t day_end_ns,
		     struct op_moment *ret, struct op_error *err)
{
	char room[MAX_TYPED_BYTES];
	const char *at = tidy(text, room);

	tzset();
	ret->kind = OP_MOMENT_AGO;
	if (read_ago(at, now_ns, &ret->ns))
		return true;
	ret->kind = OP_MOMENT_TIME_OF_DAY;
	if (read_time_of_day(at, day_end_ns, &ret->ns))
		return true;
	ret->kind = OP_MOMENT_DATE;
	if (take_word(&at, "@") ? take_amount(&at, false, &ret->ns) && !*at
				: read_date(at, now_ns, &ret->ns))
		return true;
	return op_fail(err, OP_ERR_INVALID,
		       "%s must be a time such as 10m, 03:15, 2026-03-14T03:15 or @SECONDS, not "
		       "\"%.200s\"",
		       what, text);
}

const char *op_format_interval(uint64_t ns, char out[static OP_TIME_TEXT_BYTES])
{
	struct op_buffer text = op_buffer_over(out, OP_TIME_TEXT_BYTES);

	/* Weeks are left to the days. */
	for (size_t i = 1; units[i].ns >= OP_NS_PER_MS; i++) {
		if (ns >= units[i].ns)
			op_buffer_printf(&text, "%" PRIu64 "%.*s", ns / units[i].ns,
					 units[i].ns < OP_NS_PER_S ? 2 : 1, units[i].short_name);
		ns %= units[i].ns;
	}
	op_buffer_add_text(&text, text.len ? "" : "0s");
	op_buffer_text(&text);
	return out;
}

const char *op_format_moment(uint64_t ns, char out[static OP_TIME_TEXT_BYTES])
{
	time_t seconds = (time_t)(ns / OP_NS_PER_S + (ns % OP_NS_PER_S >= OP_NS_PER_S / 2));
	struct tm tm = { 0 };

	localtime_r(&seconds, &tm);
	strftime(out, OP_TIME_TEXT_BYTES, "%Y-%m-%d %H:%M:%S", &tm);
	return out;
}

int64_t op_zone_offset_ns(uint64_t ns)
{
	time_t seconds = (time_t)(ns / OP_NS_PER_S);
	struct tm tm = { 0 };

	localtime_r(&seconds, &tm);
	return tm.tm_gmtoff * (int64_t)OP_NS_PER_S;
}

/* The terminal, through ncurses. */
#include "client/top/terminal.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define ESCAPE 27
#define CONTROL(letter) ((letter)&0x1f)

/* -1 is the terminal's own colour. The 256-colour values suit dark and light backgrounds. */
static const struct ink_colours {
	short fore256, back256, fore8, back8;
	attr_t plain; /* where there is no colour */
} palette[N_INKS] = {
	[INK_PLAIN] = { -1, -1, -1, -1 },
	[INK_MUTED] = { 245, -1, -1, -1 },
	[INK_RULE] = { 239, -1, COLOR_BLUE, -1, A_DIM },
	[INK_ACCENT] = { 39, -1, COLOR_CYAN, -1 },
	[INK_WARNING] = { 208, -1, COLOR_YELLOW, -1, A_BOLD },
	[INK_BAR] = { 254, 24, COLOR_WHITE, COLOR_BLUE, A_REVERSE },
	[INK_ALARM] = { 231, 124, COLOR_WHITE, COLOR_RED, A_REVERSE },
	[INK_CURSOR] = { 231, 24, COLOR_BLACK, COLOR_CYAN, A_REVERSE },
	[INK_CPU] = { 38, -1, COLOR_CYAN, -1 },
	[INK_TOPDOWN] = { 104, -1, COLOR_BLUE, -1 },
	[INK_MEMORY] = { 170, -1, COLOR_MAGENTA, -1 },
	[INK_POWER] = { 214, -1, COLOR_YELLOW, -1 },
	[INK_GPU] = { 71, -1, COLOR_GREEN, -1 },

	/* Each is lighter than the one before, so the order holds for the colour-blind too. */
	[INK_HEAT] = { 60, -1, COLOR_BLUE, -1 },
	{ 61, -1, COLOR_BLUE, -1 },
	{ 32, -1, COLOR_CYAN, -1 },
	{ 37, -1, COLOR_CYAN, -1 },
	{ 42, -1, COLOR_GREEN, -1 },
	{ 113, -1, COLOR_GREEN, -1 },
	{ 149, -1, COLOR_YELLOW, -1 },
	{ 220, -1, COLOR_YELLOW, -1 },
};

static const struct binding {
	enum action action;
	int keys[4];
} bindings[] = {
	{ ACTION_QUIT, { 'q', 'Q', KEY_F(10) } },
	{ ACTION_BACK, { ESCAPE, KEY_BACKSPACE, 0x7f, '0' } },
	{ ACTION_OPEN, { '\n', '\r', KEY_ENTER } },
	{ ACTION_HELP, { '?', 'h', KEY_F(1) } },
	{ ACTION_MISSING, { 'u' } },
	{ ACTION_UP, { KEY_UP, 'k' } },
	{ ACTION_DOWN, { KEY_DOWN, 'j' } },
	{ ACTION_PAGE_UP, { KEY_PPAGE } },
	{ ACTION_PAGE_DOWN, { KEY_NPAGE, ' ' } },
	{ ACTION_FIRST, { KEY_HOME, 'g' } },
	{ ACTION_LAST, { KEY_END, 'G' } },
	{ ACTION_LEFT, { KEY_LEFT } },
	{ ACTION_RIGHT, { KEY_RIGHT } },
	{ ACTION_NEXT_PANE, { '\t' } },
	{ ACTION_PREVIOUS_PANE, { KEY_BTAB } },
	{ ACTION_NEXT_METRIC, { 'm' } },
	{ ACTION_PREVIOUS_METRIC, { 'M' } },
	{ ACTION_COARSER, { 'l' } },
	{ ACTION_FINER, { 'L' } },
	{ ACTION_NEXT_SORT, { 's', '>' } },
	{ ACTION_PREVIOUS_SORT, { 'S', '<' } },
	{ ACTION_REVERSE, { 'r' } },
};

/* A process has one terminal, and curses keeps its own state in the same way. */
static SCREEN *terminal;
static bool coloured;
static volatile sig_atomic_t caught;

static void note_signal(int number)
{
	caught = number;
}

/* Called before curses starts, so that curses handles only SIGTSTP and SIGWINCH. */
static void catch_signals(void)
{
	static const int numbers[] = { SIGHUP,	SIGINT,	 SIGQUIT, SIGTERM,
				       SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };
	struct sigaction before;
	sigset_t none;

	/* A parent may have left some blocked, as perf does SIGWINCH. */
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
			sigaction(numbers[i], &(struct sigaction){ .sa_handler = note_signal },
				  NULL);
}

static void choose_colours(struct canvas *canvas)
{
	const char *no_colour = getenv("NO_COLOR");

	coloured = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
		   use_default_colors() == OK && COLORS >= 8;

	/* A terminal of direct colours takes a number for red, green and blue, not for an index. */
	canvas->shades = coloured && COLORS == 256;
	for (short ink = 1; coloured && ink < N_INKS; ink++) {
		const struct ink_colours *colours = &palette[ink];

		if (canvas->shades)
			init_pair(ink, colours->fore256, colours->back256);
		else
			init_pair(ink, colours->fore8, colours->back8);
	}
}

int terminal_open(struct canvas *canvas, struct error *err)
{
	if (!isatty(STDOUT_FILENO) || !isatty(STDIN_FILENO))
		return error_mistake(err, "usage",
				     "top needs a terminal, and standard %s is not one; 'hwtally "
				     "watch' prints the values line by line",
				     isatty(STDOUT_FILENO) ? "input" : "output");

	/* Only the character set: numbers stay as they are everywhere. */
	setlocale(LC_CTYPE, "");
	canvas->unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	catch_signals();
	/* Curses would obey these variables, whatever the window's size becomes. */
	unsetenv("COLUMNS");
	unsetenv("LINES");
	terminal = newterm(NULL, stdout, stdin);
	if (!terminal || !tigetstr("cup")) {
		terminal_close();
		return error_say(err, -ENOTTY,
				 "the terminal type '%s' is not known here, or cannot move its "
				 "cursor; set TERM to one such as xterm",
				 getenv("TERM") ?: "");
	}
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(50);
	curs_set(0);
	choose_colours(canvas);
	return 0;
}

void terminal_close(void)
{
	if (terminal) {
		endwin();
		delscreen(terminal);
		terminal = NULL;
	}
	if (caught) {
		signal(caught, SIG_DFL);
		raise(caught);
	}
}

void terminal_fit(struct canvas *canvas)
{
	canvas_reset(canvas, COLS, LINES);
}

void terminal_show(const struct canvas *canvas)
{
	cchar_t *line = xcalloc((size_t)canvas->width + 1, sizeof(*line));

	for (int y = 0; y < canvas->height; y++) {
		int n = 0;

		for (int x = 0; x < canvas->width; x++) {
			struct cell cell = canvas->cells[y * canvas->width + x];
			short ink = (short)(cell.style & INK_MASK);
			attr_t bold = cell.style & STYLE_BOLD ? A_BOLD : A_NORMAL;

			if (cell.code)
				setcchar(&line[n++], (wchar_t[]){ (wchar_t)cell.code, 0 },
					 coloured ? bold : bold | palette[ink].plain,
					 (short)(coloured ? ink : 0), NULL);
		}
		mvadd_wchnstr(y, 0, line, n);
	}
	free(line);
	refresh();
}

enum action terminal_key(void)
{
	struct pollfd input = { STDIN_FILENO };

	if (caught || (poll(&input, 1, 0) > 0 && input.revents))
		return ACTION_QUIT;
	int key = getch();

	if (key == ERR)
		return ACTION_NONE;
	if (key == CONTROL('L'))
		clearok(curscr, true);
	if (key >= '1' && key <= '7')
		return (enum action)(ACTION_ZOOM + key - '1');
	for (size_t b = 0; b < ARRAY_SIZE(bindings); b++)
		for (size_t k = 0; k < ARRAY_SIZE(bindings->keys) && key; k++)
			if (bindings[b].keys[k] == key)
				return bindings[b].action;
	return ACTION_OTHER;
}

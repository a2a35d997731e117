// The parts of the API's replies that the dashboard reads (schema/openapi.yaml), and its own types.

/** A value, or the reason why there is none. */
interface Cell {
	value: number | null;
	coverage?: number;
	reason?: string | null;
	detail?: string;
	flags?: string[];
}

interface Series {
	metric: string;
	scope: string;
	unit: string;
}

type Reading = Series & Cell;

interface Snapshot {
	instance: string;
	seq: number;
	time: string;
	seconds: number;
	values: Reading[];
}

interface StoredSeries extends Series, Pick<Cell, 'reason' | 'detail' | 'flags'> {
	values: (number | null)[];
	coverage: number[];
	reasons: (string | null)[];
}

interface Stored {
	step: number | null;
	times: string[];
	seconds: number[];
	series: StoredSeries[];
}

interface Metric {
	metric: string;
	description: string;
	level: string | null;
	group?: string;
	headline?: number;
	title?: string;
	warning?: { text: string; above?: number; below?: number; share_of?: string };
}

interface Status {
	host: string;
	instance: string;
	version: string;
	interval: number;
	cpus: number;
	gpus: unknown[];
	may_see_jobs: boolean;
	store: { error: string | null } | null;
}

interface JobRow extends Omit<Cell, 'value'> {
	metric: string;
	unit: string;
	total: number | null;
	cumulative?: number;
}

interface Job {
	job: string;
	kind: string;
	state: 'running' | 'finished';
	user: string | null;
	command: string | null;
	start: string;
	stop: string | null;
	wallclock: number;
	exit_status: number | null;
	outcome: string | null;
	signal: string | null;
	attribution: 'cpus' | 'cgroup' | 'task' | 'none';
	cpus: string;
	rows: JobRow[];
}

type Query = Record<string, string | number | undefined>;

/** One run of the daemon. Times are Unix seconds by its clock, which may not be the browser's. */
interface Daemon {
	status: Status;
	catalog: Map<string, Metric>;
	now(): number;
}

interface Period {
	from: number;
	to: number;
}

/** What was measured from start to time. The keys of cells are those of Timeline.series. */
interface Point {
	start: number;
	time: number;
	seconds: number;
	cells: Map<string, Cell>;
}

interface Timeline {
	series: Map<string, Series>;
	points: Point[];
	/** The present, in a live view. */
	latest?: Point;
	/** The series that have no value: now, in a live view, and otherwise in all of the time. */
	absent?: Reading[];
	/** The lowest and highest of any stored interval, which a step's mean would hide. */
	extremes?: Record<'min' | 'max', Map<string, Cell>>;
}

/** All that a URL says. It has a period, or the seconds up to now, or leaves the time to the page. */
interface View {
	path: string;
	period?: Period;
	seconds?: number;
	options: URLSearchParams;
}

interface Visit {
	view: View;
	daemon: Daemon;
	signal: AbortSignal;
	/** The page is up to date with this period, and if it is live will say so again within pace. */
	shown(period: Period, pace?: number): void;
}

interface Page {
	element: HTMLElement;
	title: string;
	/** The time that it shows unless the URL gives one: seconds up to now, or 0 for a job's own. */
	seconds: number;
	/** Keeps the page up to date until nothing can change, or until it fails or is aborted. */
	follow(visit: Visit): Promise<void>;
	/** Takes away whatever would pass for a value of this moment. */
	expire(): void;
	save(): void;
}

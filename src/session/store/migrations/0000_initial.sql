-- WITHOUT ROWID, which drizzle-kit cannot express, saves one billed write for each row.
CREATE TABLE `event_ids` (
	`id` text PRIMARY KEY NOT NULL,
	`seq` integer NOT NULL
) WITHOUT ROWID;
--> statement-breakpoint
CREATE TABLE `log` (
	`seq` integer PRIMARY KEY NOT NULL,
	`deltas` integer NOT NULL,
	`folds` integer NOT NULL,
	`names` integer NOT NULL,
	`tally` text NOT NULL,
	`body` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `messages` (
	`position` integer PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`type` text NOT NULL,
	`rows` integer NOT NULL,
	`tokens` integer NOT NULL,
	`changed` integer NOT NULL,
	`is_summary` integer NOT NULL,
	`body` text NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `messages_id_unique` ON `messages` (`id`);--> statement-breakpoint
CREATE INDEX `messages_changed` ON `messages` (`changed`);--> statement-breakpoint
CREATE INDEX `messages_summaries` ON `messages` (`position`) WHERE is_summary = 1;--> statement-breakpoint
CREATE TABLE `pieces` (
	`id` integer PRIMARY KEY NOT NULL,
	`text` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `receipts` (
	`key` text PRIMARY KEY NOT NULL,
	`body` text NOT NULL
) WITHOUT ROWID;

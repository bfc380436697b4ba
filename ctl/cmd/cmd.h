/* SPDX-License-Identifier: GPL-2.0-only */
/* The subcommands. argv[0] is the subcommand's name; each returns the exit status. */
#ifndef CMD_CMD_H
#define CMD_CMD_H

int cmd_record(int argc, char **argv);
int cmd_start(int argc, char **argv);
int cmd_target(int argc, char **argv);
int cmd_drain(int argc, char **argv);
int cmd_stop(int argc, char **argv);
int cmd_status(int argc, char **argv);
int cmd_report(int argc, char **argv);
int cmd_why(int argc, char **argv);
int cmd_diff(int argc, char **argv);
int cmd_top(int argc, char **argv);
int cmd_list(int argc, char **argv);
int cmd_doctor(int argc, char **argv);

#endif /* CMD_CMD_H */

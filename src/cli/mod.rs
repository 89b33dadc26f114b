//! The command line. Exit codes: 0 for success, 1 for a failure, 2 for a bad flag.

mod choice;
mod connection;
mod credentials;
mod go;
mod install;
mod logging;
mod machineset;
mod output;
mod plan;
mod plugin;
mod repair;
mod roll;
mod run;
mod status;
mod table;
#[cfg_attr(not(feature = "tenant"), path = "no_tenant.rs")]
mod tenant;
mod uninstall;
mod workers;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, error::ErrorKind, parser::ValueSource};

use crate::{NAME, commands::Failure, text::message};
use connection::Connection;

fn examples() -> String {
    let program = plugin::program();
    format!(
        "\
With no command, it runs the manager. Flags may also be written as Go programs take them, with one dash.

Examples:
  {program} workers                See the worker sets, and what is outdated
  {program} status                 See what is wrong
  {program} plan                   See what would be created, and why
  {program} --leader-elect=false   Run the manager from a workstation"
    )
}

/// Makes a running OpenShift cluster known to Cluster API, by creating its InfraCluster and Cluster.
#[derive(Parser)]
#[command(name = NAME, version, args_override_self = true, after_help = examples())]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    manager: run::Run,
}

#[derive(Subcommand)]
enum Command {
    Workers(workers::Workers),
    Roll(roll::Roll),
    Status(status::Status),
    Plan(plan::Plan),
    Install(install::Install),
    #[command(name = "machineset")]
    MachineSet(machineset::MachineSet),
    Repair(repair::Repair),
    Uninstall(uninstall::Uninstall),
    Class(tenant::Class),
    Cluster(Box<tenant::Cluster>),
    Addons(tenant::Addons),
    /// Print a completion script for a shell
    #[command(after_help = format!("Example:\n  source <({} completions bash)", plugin::program()))]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    let cli = match parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() => {
            output::note(&format!("{} (see --help)", usage_error(&error)));
            return ExitCode::from(2);
        }
        Err(help) => help.exit(),
    };
    execute(cli).unwrap_or_else(|error| {
        output::failure(&error);
        ExitCode::FAILURE
    })
}

/// clap's first paragraph is the cause, and a second may suggest a spelling.
fn usage_error(error: &clap::Error) -> String {
    let rendered = error.to_string();
    let is_boilerplate = |part: &str| part.starts_with("Usage") || part.starts_with("For more");
    let paragraphs: Vec<_> = rendered.split("\n\n").take_while(|part| !is_boilerplate(part)).collect();
    message::line(&paragraphs.join("; "), 500)
}

fn execute(cli: Cli) -> Result<ExitCode, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(dispatch(cli));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

fn parse() -> Result<Cli, clap::Error> {
    let plugin = plugin::invocation();
    // The manager has many flags, which only its Deployment gives.
    let mut command = Cli::command().mut_args(|flag| {
        let is_the_managers = !flag.is_global_set();
        flag.hide_short_help(is_the_managers)
    });
    if let Some(invocation) = &plugin {
        command = plugin::adapt(command, invocation);
    }
    let arguments = go::normalize(&command, std::env::args_os());
    let matches = command.try_get_matches_from_mut(&arguments)?;
    let cli = Cli::from_arg_matches(&matches)?;
    if plugin.is_some() && cli.command.is_none() {
        command.try_get_matches_from_mut([NAME, "--help"])?;
    }
    if let Some(name) = matches.subcommand_name() {
        let is_given = |flag: &&clap::Arg| {
            matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        let mut flags =
            command.get_arguments().filter(|flag| !flag.is_global_set() && flag.get_action().takes_values());
        if let Some(flag) = flags.find(is_given).and_then(clap::Arg::get_long) {
            return Err(clap::Error::raw(
                ErrorKind::ArgumentConflict,
                format!("--{flag} is for the manager, not for {name}"),
            ));
        }
    }
    let validated = match &cli.command {
        None => cli.manager.validate(),
        Some(Command::Roll(roll)) => roll.validate().map_err(Into::into),
        Some(Command::MachineSet(set)) => set.validate().map_err(Into::into),
        Some(_) => Ok(()),
    };
    validated.map_err(|message| clap::Error::raw(ErrorKind::ValueValidation, message))?;
    Ok(cli)
}

async fn dispatch(cli: Cli) -> Result<ExitCode, Failure> {
    if cli.command.is_some() {
        logging::install_for_a_command(cli.connection.verbosity);
    }
    match cli.command {
        None => Box::pin(cli.manager.run(&cli.connection)).await,
        Some(Command::Workers(workers)) => Box::pin(workers.run(&cli.connection)).await,
        Some(Command::Roll(roll)) => Box::pin(roll.run(&cli.connection.connect().await?)).await,
        Some(Command::Plan(plan)) => Box::pin(plan.run(&cli.connection.connect().await?)).await,
        Some(Command::Status(status)) => Box::pin(status.run(&cli.connection)).await,
        Some(Command::Install(install)) => Box::pin(install.run(&cli.connection.connect().await?)).await,
        Some(Command::Uninstall(uninstall)) => Box::pin(uninstall.run(&cli.connection)).await,
        Some(Command::Repair(repair)) => Box::pin(repair.run(&cli.connection.connect().await?)).await,
        Some(Command::MachineSet(set)) => {
            Box::pin(set.run(&cli.connection.connect().await?, cli.connection.verbosity > 0)).await
        }
        Some(Command::Class(class)) => Box::pin(class.run(&cli.connection)).await,
        Some(Command::Cluster(cluster)) => Box::pin(cluster.run(&cli.connection)).await,
        Some(Command::Addons(addons)) => Box::pin(addons.run(&cli.connection)).await,
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), NAME, &mut script);
            output::script(&String::from_utf8_lossy(&script))?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_is_in_the_docs() {
        fn check(command: &clap::Command, documented: &[&str]) {
            for flag in command.get_arguments().filter_map(clap::Arg::get_long) {
                assert!(documented.contains(&flag), "--{flag}");
            }
            command.get_subcommands().for_each(|command| check(command, documented));
        }
        Cli::command().debug_assert();
        let pages = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap();
        let docs: String = pages.map(|page| std::fs::read_to_string(page.unwrap().path()).unwrap()).collect();
        let ends_a_flag = |c: char| !c.is_ascii_alphanumeric() && c != '-';
        let documented: Vec<_> =
            docs.split("--").skip(1).filter_map(|rest| rest.split(ends_a_flag).next()).collect();
        check(&Cli::command(), &documented);
    }
}

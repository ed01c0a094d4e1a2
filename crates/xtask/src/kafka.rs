//! Apache Kafka and its tools, assembled from their Maven artifacts.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::process;

pub(crate) const VERSION: &str = "4.4.0";

/// Group, artifact and version. Maven adds what these depend on.
const ARTIFACTS: [(&str, &str, &str); 4] = [
    ("org.apache.kafka", "kafka_2.13", VERSION),
    ("org.apache.kafka", "kafka-clients", VERSION),
    ("org.apache.kafka", "kafka-tools", VERSION),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", "2.25.5"),
];

/// Warnings, and the line by which a broker says that it serves.
const LOGGING: &str = "\
appender.err.type = Console
appender.err.name = err
appender.err.target = SYSTEM_ERR
appender.err.layout.type = PatternLayout
appender.err.layout.pattern = %d %p %c{1}: %m%n
rootLogger.level = WARN
rootLogger.appenderRef.err.ref = err
logger.server.name = kafka.server.KafkaRaftServer
logger.server.level = INFO
";

/// The heap and collector that Kafka's own start script gives a broker.
const BROKER_FLAGS: &[&str] = &[
    "-Xms1G",
    "-Xmx1G",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
];

/// A tool lives for a second or two, too short to repay the optimising compiler.
const TOOL_FLAGS: &[&str] = &["-Xmx512M", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"];

/// A directory whose `libs/` holds Kafka's jars. It is made once, in the user's cache.
pub(crate) fn home() -> Result<PathBuf> {
    let cache = match env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()) {
        Some(path) => PathBuf::from(path),
        None => env::home_dir().context("set HOME or XDG_CACHE_HOME")?.join(".cache"),
    };
    let home = cache.join(format!("klamm/kafka-{VERSION}"));
    if !home.exists() {
        assemble(&home).context("cannot fetch Apache Kafka, which takes Maven and Java 17")?;
    }
    Ok(home)
}

/// Makes `home` by one rename, so that an interrupted download is never taken for a whole one.
fn assemble(home: &Path) -> Result<()> {
    eprintln!("Fetching Apache Kafka {VERSION} into {}", home.display());
    let parent = home.parent().expect("it is inside the cache");
    fs::create_dir_all(parent)?;
    let staging = tempfile::tempdir_in(parent)?;
    let dependencies = ARTIFACTS.map(|(group, artifact, version)| {
        format!(
            "<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>\
             <version>{version}</version></dependency>"
        )
    });
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>klamm</groupId>\
         <artifactId>kafka-home</artifactId><version>0</version>\
         <dependencies>{}</dependencies></project>",
        dependencies.concat()
    );
    fs::write(staging.path().join("pom.xml"), pom)?;
    fs::write(staging.path().join("log4j2.properties"), LOGGING)?;
    process::run(
        Command::new("mvn")
            .args(["--quiet", "--batch-mode", "dependency:copy-dependencies"])
            .arg("-DoutputDirectory=libs")
            .current_dir(&staging),
    )?;
    match fs::rename(&staging, home) {
        // Another task finished the same work first.
        Err(_) if home.exists() => Ok(()),
        renamed => Ok(renamed?),
    }
}

/// One of Kafka's programs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Program {
    Broker,
    Configs,
    ConsoleConsumer,
    ConsoleProducer,
    ConsumerGroups,
    DumpLog,
    Features,
    LeaderElection,
    LogDirs,
    MetadataQuorum,
    ReassignPartitions,
    Storage,
    Topics,
}

impl Program {
    fn class(self) -> &'static str {
        match self {
            Self::Broker => "kafka.Kafka",
            Self::Configs => "org.apache.kafka.tools.ConfigCommand",
            Self::ConsoleConsumer => "org.apache.kafka.tools.consumer.ConsoleConsumer",
            Self::ConsoleProducer => "org.apache.kafka.tools.ConsoleProducer",
            Self::ConsumerGroups => "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand",
            Self::DumpLog => "org.apache.kafka.tools.DumpLogSegments",
            Self::Features => "org.apache.kafka.tools.FeatureCommand",
            Self::LeaderElection => "org.apache.kafka.tools.LeaderElectionCommand",
            Self::LogDirs => "org.apache.kafka.tools.LogDirsCommand",
            Self::MetadataQuorum => "org.apache.kafka.tools.MetadataQuorumCommand",
            Self::ReassignPartitions => "org.apache.kafka.tools.reassign.ReassignPartitionsCommand",
            Self::Storage => "kafka.tools.StorageTool",
            Self::Topics => "org.apache.kafka.tools.TopicCommand",
        }
    }

    /// What the program's script in a Kafka distribution would run, ready for its arguments.
    pub(crate) fn command(self) -> Result<Command> {
        let home = home()?;
        let mut java = Command::new("java");
        java.args(if matches!(self, Self::Broker) { BROKER_FLAGS } else { TOOL_FLAGS })
            .arg(format!("-Dlog4j2.configurationFile={}/log4j2.properties", home.display()))
            .args(["-Dfile.encoding=UTF-8", "--enable-native-access=ALL-UNNAMED", "--class-path"])
            .arg(home.join("libs/*"))
            .arg(self.class());
        Ok(java)
    }
}

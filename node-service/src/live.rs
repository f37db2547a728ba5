//! `SampleService`: the live samples, for people with grpcurl. It costs nothing while nobody looks.

use std::collections::HashMap;
use std::time::{SystemTime, UNIX_EPOCH};

use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use headroom_node_core::Reporter;
use headroom_proto::v1;
use headroom_proto::v1::sample_service_server::{SampleService, SampleServiceServer};
use headroom_rpc::process::Shutdown;
use headroom_rpc::{MAX_MESSAGE_BYTES, server};
use tokio::sync::watch;
use tokio_stream::wrappers::WatchStream;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use crate::sampler::Sampler;

/// Each open call holds a receiver, and the agent builds a view only while there is one.
pub(crate) type Viewers = watch::Sender<v1::Sample>;

pub(crate) fn routes(viewers: Viewers, shutdown: Shutdown) -> Routes {
    Routes::new(SampleServiceServer::new(Live { viewers, shutdown }).max_decoding_message_size(MAX_MESSAGE_BYTES))
}

struct Live {
    viewers: Viewers,
    shutdown: Shutdown,
}

impl Live {
    fn samples(&self) -> impl Stream<Item = v1::Sample> + Unpin + use<> {
        WatchStream::from_changes(self.viewers.subscribe())
    }
}

#[tonic::async_trait]
impl SampleService for Live {
    type WatchSamplesStream = BoxStream<'static, Result<v1::WatchSamplesResponse, Status>>;

    async fn get_sample(&self, _: Request<v1::GetSampleRequest>) -> Result<Response<v1::GetSampleResponse>, Status> {
        let sample = server::draining(self.samples().map(Ok), &self.shutdown).next().await.transpose()?;
        Ok(Response::new(v1::GetSampleResponse { sample }))
    }

    async fn watch_samples(
        &self,
        _: Request<v1::WatchSamplesRequest>,
    ) -> Result<Response<Self::WatchSamplesStream>, Status> {
        let responses = self.samples().map(|sample| Ok(v1::WatchSamplesResponse { sample: Some(sample) }));
        Ok(Response::new(server::draining(responses, &self.shutdown)))
    }
}

pub(crate) fn view(node_name: &str, sampler: &Sampler, reporter: &Reporter) -> v1::Sample {
    let sample = sampler.last();
    let classes: HashMap<_, _> = reporter.classes().collect();
    let pods = sample.pods.iter().filter_map(|pod| {
        let (class, (cgroup, containers)) = (*classes.get(&pod.uid)?, sampler.inspect_pod(&pod.uid)?);
        let containers = (containers.into_iter())
            .map(|container| v1::Container { id: container.id, runtime: container.runtime.unwrap_or_default().into() });
        Some(v1::PodSample {
            uid: pod.uid.to_string(),
            priority: v1::Priority::from(class).into(),
            qos: v1::Qos::from(class).into(),
            reading: Some(pod.reading.into()),
            cgroup: cgroup.display().to_string(),
            containers: containers.collect(),
        })
    });
    let host_applications = sampler.inspect_host_apps().map(|(app, cgroup, reading)| v1::HostApplicationSample {
        name: app.name.clone(),
        priority: v1::Priority::from(app.class).into(),
        qos: v1::Qos::from(app.class).into(),
        reading: Some(reading.into()),
        cgroup: cgroup.display().to_string(),
    });
    v1::Sample {
        node_name: node_name.into(),
        unix_millis: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
        layout: sampler.layout(),
        node: Some(sample.node.into()),
        system: Some(sample.system().into()),
        pods: pods.collect(),
        host_applications: host_applications.collect(),
        problems: sampler.problems().to_vec(),
    }
}

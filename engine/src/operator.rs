//! A pass as Ballista sees it: one operator over a table of inputs, with a partition for each task.

use std::fmt;
use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use bytes::Bytes;
use datafusion::arrow::array::{AsArray, LargeBinaryArray, RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::TaskContext;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties, SendableRecordBatchStream,
};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use futures::TryStreamExt;
use unskew_store::Fault;

use crate::ticket::encode_error;

/// Positions in a pass, each with its encoded input or outcome.
pub type Entries = Vec<(u64, Bytes)>;

/// Turns a ticket and a task's inputs into its outcomes. It may block.
pub type Compute = Arc<dyn Fn(&[u8], Entries) -> unskew_store::Result<Entries> + Send + Sync>;

/// No protobuf message starts with a zero byte, so Ballista's own operators cannot be mistaken for ours.
const MARK: &[u8] = b"\0unskew";

fn schema() -> SchemaRef {
    Arc::new(Schema::new(vec![
        Field::new("position", DataType::UInt64, false),
        Field::new("bytes", DataType::LargeBinary, false),
    ]))
}

fn to_batch(entries: &Entries) -> Result<RecordBatch> {
    let positions = UInt64Array::from_iter_values(entries.iter().map(|(position, _)| *position));
    let bytes = LargeBinaryArray::from_iter_values(entries.iter().map(|(_, bytes)| bytes));
    Ok(RecordBatch::try_new(schema(), vec![Arc::new(positions), Arc::new(bytes)])?)
}

pub fn from_batch(batch: &RecordBatch) -> Entries {
    let (positions, bytes) = (batch.column(0).as_primitive::<UInt64Type>(), batch.column(1).as_binary::<i64>());
    (0..positions.len()).map(|row| (positions.value(row), Bytes::copy_from_slice(bytes.value(row)))).collect()
}

pub fn plan(ticket: Bytes, tasks: &[Entries]) -> Result<Arc<dyn ExecutionPlan>> {
    let partitions = tasks.iter().map(|inputs| Ok(vec![to_batch(inputs)?])).collect::<Result<Vec<_>>>()?;
    Ok(PassExec::over(MemorySourceConfig::try_new_exec(&partitions, schema(), None)?, ticket, None))
}

struct PassExec {
    input: Arc<dyn ExecutionPlan>,
    ticket: Bytes,
    /// Only a worker has one.
    compute: Option<Compute>,
    properties: Arc<PlanProperties>,
}

impl PassExec {
    fn over(input: Arc<dyn ExecutionPlan>, ticket: Bytes, compute: Option<Compute>) -> Arc<dyn ExecutionPlan> {
        // Ballista slices the child for each task, so the partitions must be counted there.
        let partitioning =
            Partitioning::UnknownPartitioning(input.properties().output_partitioning().partition_count());
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema()),
            partitioning,
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Arc::new(Self { input, ticket, compute, properties: Arc::new(properties) })
    }
}

fn only_child(children: &[Arc<dyn ExecutionPlan>]) -> Result<Arc<dyn ExecutionPlan>> {
    children.first().cloned().ok_or_else(|| DataFusionError::Internal("a pass has no inputs".to_owned()))
}

impl fmt::Debug for PassExec {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl DisplayAs for PassExec {
    fn fmt_as(&self, _: DisplayFormatType, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl ExecutionPlan for PassExec {
    fn name(&self) -> &str {
        "PassExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Self::over(only_child(&children)?, self.ticket.clone(), self.compute.clone()))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let compute =
            self.compute.clone().ok_or_else(|| DataFusionError::Internal("only workers run passes".to_owned()))?;
        let ticket = self.ticket.clone();
        let outcomes = self.input.execute(partition, context)?.and_then(move |inputs| {
            let (compute, ticket) = (compute.clone(), ticket.clone());
            async move {
                // On a thread of its own, so that heartbeats go on.
                let computed = tokio::task::spawn_blocking(move || compute(&ticket, from_batch(&inputs))).await;
                match computed.map_err(|error| DataFusionError::Internal(error.to_string()))? {
                    Ok(outcomes) => to_batch(&outcomes),
                    // The only kind of error that Ballista retries.
                    Err(error) if error.fault == Fault::Transient => {
                        Err(DataFusionError::IoError(std::io::Error::other(encode_error(&error))))
                    }
                    Err(error) => Err(DataFusionError::Execution(encode_error(&error))),
                }
            }
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema(), outcomes)))
    }
}

#[derive(Default)]
pub struct Codec {
    ballista: BallistaPhysicalExtensionCodec,
    compute: Option<Compute>,
}

impl Codec {
    pub fn for_worker(compute: Compute) -> Self {
        Self { compute: Some(compute), ..Self::default() }
    }
}

impl fmt::Debug for Codec {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("Codec")
    }
}

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        children: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match bytes.strip_prefix(MARK) {
            Some(ticket) => {
                Ok(PassExec::over(only_child(children)?, Bytes::copy_from_slice(ticket), self.compute.clone()))
            }
            None => self.ballista.try_decode(bytes, children, context, converter),
        }
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(pass) = node.downcast_ref::<PassExec>() else { return self.ballista.try_encode(node, out, converter) };
        out.extend_from_slice(MARK);
        out.extend_from_slice(&pass.ticket);
        Ok(())
    }
}
